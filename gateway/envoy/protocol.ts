// The messages of Envoy's rate limit service and of gRPC health checking, with their published field numbers. Only the
// fields that Headgate reads or writes are here. A message's package is not sent, so each is declared in its service's.
import type { ServiceDefinition } from '@grpc/grpc-js';
import { fromJSON, type PackageDefinition } from '@grpc/proto-loader';
import protobuf from 'protobufjs';

export const RATE_LIMIT_SERVICE = 'envoy.service.ratelimit.v3.RateLimitService';
export const HEALTH_SERVICE = 'grpc.health.v1.Health';

const RATE_LIMIT = `package envoy.service.ratelimit.v3;
  service RateLimitService { rpc ShouldRateLimit(RateLimitRequest) returns (RateLimitResponse); }

  message RateLimitRequest { string domain = 1; repeated RateLimitDescriptor descriptors = 2; uint32 hits_addend = 3; }
  message RateLimitDescriptor {
    message Entry { string key = 1; string value = 2; }
    message RateLimitOverride { uint32 requests_per_unit = 1; Unit unit = 2; }
    repeated Entry entries = 1;
    RateLimitOverride limit = 2;
    UInt64Value hits_addend = 3;
    bool is_negative_hits = 4;
  }

  message RateLimitResponse {
    enum Code { UNKNOWN = 0; OK = 1; OVER_LIMIT = 2; }
    message RateLimit { uint32 requests_per_unit = 1; Unit unit = 2; string name = 3; }
    message DescriptorStatus {
      Code code = 1;
      RateLimit current_limit = 2;
      uint32 limit_remaining = 3;
      Duration duration_until_reset = 4;
    }
    Code overall_code = 1;
    repeated DescriptorStatus statuses = 2;
    repeated HeaderValue response_headers_to_add = 3;
    bytes raw_body = 5;
  }
  message Duration { int64 seconds = 1; int32 nanos = 2; }
  message UInt64Value { uint64 value = 1; }
  message HeaderValue { string key = 1; string value = 2; }
  enum Unit { UNKNOWN = 0; SECOND = 1; MINUTE = 2; HOUR = 3; DAY = 4; MONTH = 5; YEAR = 6; WEEK = 7; }`;

const HEALTH = `package grpc.health.v1;
  service Health {
    rpc Check(HealthCheckRequest) returns (HealthCheckResponse);
    rpc Watch(HealthCheckRequest) returns (stream HealthCheckResponse);
  }
  message HealthCheckRequest { string service = 1; }
  message HealthCheckResponse {
    enum ServingStatus { UNKNOWN = 0; SERVING = 1; NOT_SERVING = 2; SERVICE_UNKNOWN = 3; }
    ServingStatus status = 1;
  }`;

export type Code = 'OK' | 'OVER_LIMIT';
export type Unit = 'UNKNOWN' | 'SECOND' | 'MINUTE' | 'HOUR' | 'DAY' | 'WEEK' | 'MONTH' | 'YEAR';

export interface Descriptor {
  entries: { key: string; value: string }[];
  limit: object | null;
  hits_addend: { value: number } | null;
  is_negative_hits: boolean;
}

export interface RateLimitRequest {
  domain: string;
  descriptors: Descriptor[];
  hits_addend: number;
}

export interface DescriptorStatus {
  code: Code;
  current_limit?: { requests_per_unit: number; unit: Unit; name: string };
  limit_remaining?: number;
  duration_until_reset?: { seconds: number };
}

export interface RateLimitResponse {
  overall_code: Code;
  statuses: DescriptorStatus[];
  response_headers_to_add: { key: string; value: string }[];
  raw_body?: Buffer;
}

function define(): PackageDefinition {
  const root = new protobuf.Root();
  for (const text of [RATE_LIMIT, HEALTH]) {
    protobuf.parse(`syntax = "proto3"; ${text}`, root, { keepCase: true });
  }
  return fromJSON(root.toJSON(), { longs: Number, defaults: true });
}

export const definitions = define();

export const serviceNamed = (name: string): ServiceDefinition => definitions[name] as ServiceDefinition;
