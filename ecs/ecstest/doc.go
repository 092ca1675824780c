// Package ecstest is an in-memory Amazon ECS for tests, in the manner of [net/http/httptest].
// The real SDK client talks to it over loopback, and it needs no account or credentials.
//
// It models task definitions, services, service revisions, rollouts with their service deployments, tasks,
// clusters and tags, and the client tokens of CreateService and RunTask. Through [Server.Config] it also
// serves Application Auto Scaling for its services, and GetLogEvents of CloudWatch Logs for its tasks.
// CreateCapacityProvider adds a Managed Instances provider to a cluster, and CreateExpressGatewayService
// makes an Express Mode service. Like ECS, the server fills
// in defaults, respells or drops some values, returns sets in another order, pages, keeps describing
// what was deleted, and refuses bad requests; [Server.Strict] makes it refuse more. On request it
// throttles, serves stale reads and fails. It starts with one cluster, named "default", in account
// 123456789012 and region us-east-1.
//
// It is built from AWS's documentation and from published observations, and has not been compared
// with a real account. It does not model:
//
//   - task sets, CodeDeploy and container instances. A service's task has only its status, who started it
//     and why it stopped. RunTask starts one task, which is RUNNING at once;
//   - time, unless a script asks for it. Nothing moves on until it is described: a rollout goes as
//     [Server.SetRollout] says, a task as [Server.SetTask] says, and a service that is deleted with tasks is
//     DRAINING for the next two requests. A stopped task and its client token last an hour, and the
//     tokens of CreateService never expire;
//   - scaling itself: no policy or scheduled action ever acts, and no Lambda hook or alarm is called;
//   - IAM and other services: any role, subnet, target group, namespace or Auto Scaling group's
//     capacity provider is accepted, and an Express Mode service gets no load balancer;
//   - all of ECS's validation, even in the strict mode, and its exact wording;
//   - other operations, which fail with UnknownOperationException.
package ecstest
