import { z } from 'zod';
import { fileSchema } from './schema/file.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

function jsonSchemaOf(schema: z.core.$ZodType): JsonSchema {
  const { $schema, ...converted } = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema: { _zod }, jsonSchema }) {
      if (_zod.def.type === 'map') {
        Object.assign(jsonSchema, { type: 'object', additionalProperties: jsonSchemaOf(_zod.def.valueType) });
      }
      if (jsonSchema.switchable) Object.assign(jsonSchema, { type: ['object', 'boolean'] });
      delete jsonSchema.switchable;
      // A default is in its parsed form, such as milliseconds, which is not what a user writes.
      delete jsonSchema.default;
    },
  });
  return converted;
}

/** The file's usual spelling, for editors. The loader accepts more, and checks keys against each other. */
export function configJsonSchema(): JsonSchema {
  return { $schema: 'http://json-schema.org/draft-07/schema#', title: 'headgate.yaml', ...jsonSchemaOf(fileSchema) };
}
