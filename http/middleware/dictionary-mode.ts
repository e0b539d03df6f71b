// Express replaces the prototype of each request and response. V8 then builds a new hidden class for every property that
// is added to either, and misses its inline caches after each: about a third of what Express takes for a small request.
// Middleware adds four properties. So it first deletes one, which makes V8 keep the object as a hash table.

function deleteAndRestore(object: object, name: string): void {
  const property = Object.getOwnPropertyDescriptor(object, name);
  // An assignment cannot restore a getter, or a property that the app has locked or hidden.
  if (!property?.writable || !property.configurable || !property.enumerable) return;
  const fields = object as Record<string, unknown>;
  delete fields[name];
  fields[name] = property.value;
}

/** Changes nothing that an app can see but the order of the keys. It leaves alone the objects of other frameworks. */
export function useDictionaryMode(request: object, response: object): void {
  if (!Object.hasOwn(response, 'locals') || !Object.hasOwn(request, 'originalUrl')) return;
  deleteAndRestore(request, 'originalUrl');
  deleteAndRestore(response, 'locals');
}
