// Package ecs keeps Amazon ECS task definitions, services and clusters in a wanted state. [Deploy]
// takes a definition through its migrations to a running service in one call, [RunTask] runs a one-off task, and
// [RollBackService] goes back. [ExportDeployment] starts from what runs.
//
// Each function takes the AWS SDK's own client, and specs use the SDK's types below their top
// level, so a new AWS field works as soon as the SDK is upgraded. [ParseTaskDefinition] and
// [ParseService] read specs from the JSON and YAML files that other tools use. All functions
// obey the contract of package [github.com/ensure/ensure], and are safe for concurrent use.
//
// A read is retried as the client is configured to, and for two minutes more when it is throttled. A write is
// never retried by the SDK: this package reads again first, so that a lost response does not repeat the write.
// [ensure.Options.RetryTimeout] applies to both.
//
// Calls that are under way on one client share their polls, and pace their requests to ECS's published rate limits.
//
// A write that ECS is known to refuse gets a warning in the plan. It is still sent, because
// ECS relaxes its rules over time.
//
// Package [github.com/ensure/ensure/ecs/ecstest] is an in-memory ECS for tests.
// This package has been run against ecstest, moto, and ECS responses that other projects
// have published, but never against AWS itself.
package ecs
