// Package ecs keeps Amazon ECS task definitions, services and clusters in a wanted state. [Deploy]
// takes a definition to a running service in one call.
//
// Each function takes the AWS SDK's own client, and specs use the SDK's types below their top
// level, so a new AWS field works as soon as the SDK is upgraded. [ParseTaskDefinition] and
// [ParseService] read specs from the JSON and YAML files that other tools use. All functions
// obey the contract of package [github.com/ensure/ensure], and are safe for concurrent use.
//
// Reads are retried as the client is configured to, and for two minutes more when throttled.
// Writes are retried here instead, after reading again, so that a lost reply does not repeat one.
//
// A write that ECS is known to refuse gets a warning in the plan. It is still sent, because
// ECS relaxes its rules over time.
//
// Package [github.com/ensure/ensure/ecs/ecstest] is an in-memory ECS for tests.
// This package has been run against ecstest, moto, and ECS replies that other projects
// have published, but never against AWS itself.
package ecs
