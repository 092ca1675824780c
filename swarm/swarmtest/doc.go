// Package swarmtest has in-memory Docker daemons for tests, like [net/http/httptest].
// They speak the swarm part of the Engine API, can form a swarm together that has services, secrets, configs
// and overlay networks, and need no Docker.
//
// Like real daemons, they replace a whole spec on each update, reject stale versions, rotate the CA
// when its counter changes, try only the first address of a join, and answer in each state (inactive,
// pending, worker, manager, no quorum, error, locked) as Docker does. They respell and drop the same values
// of a service as Docker 29, and store its swap settings only from API 1.52. Package swarm runs the same tests on these and on real daemons.
//
// Tasks are placed by constraints, host ports and the limit per node, and move off a node that is drained or down.
// A stopped node reads as ready for a while, and its tasks read as running until it returns.
//
// Time is counted in requests: a change of role, a node going down, a CA rotation and each step of a service take effect
// at the second request after their cause, to any of the daemons. They do not model:
//
//   - delays: a failing join, and an unlock without quorum, answer at once;
//   - containers and registries: a task runs, or ends by [Server.FailImage], [Server.CompleteImage] or
//     [Server.ScriptImage], and an update replaces all outdated tasks in one step;
//   - in placement: platforms, reservations, spreading, and constraints on engine labels or addresses;
//   - following a log, which ends after the lines that there are;
//   - real elections: the first daemon that has a quorum leads, and after a change each node is "unknown" for one request;
//   - certificates beyond the root, and external CAs, which are stored but never called;
//   - hosts: each daemon has one address, on eth0, but may advertise any;
//   - other operations, which fail with 404.
package swarmtest
