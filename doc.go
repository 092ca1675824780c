// Package ensure is the vocabulary shared by this module's idempotent Ensure and Remove
// functions: their [Options], the [Report] that they return, their [Event]s, and their errors.
//
// Every such function validates its spec, reads the live state, compares the two, and writes
// only what differs:
//
//   - A second call reports [Unchanged] and sends no write.
//   - A dry run is the same call, stopped before its first write.
//   - [Report.Changes] holds all that the call changes, and nothing else.
//   - What a spec leaves unset is left alone.
//   - A read that fails is an error, never absence.
//   - Secret values appear in no report, error or log.
//
// The functions themselves are in [github.com/ensure/ensure/ecs],
// [github.com/ensure/ensure/swarm] and [github.com/ensure/ensure/openshift].
// Package [github.com/ensure/ensure/batch] runs many calls as one plan,
// [github.com/ensure/ensure/waitfor] has the waits for ports, files, processes and drains, and
// [github.com/ensure/ensure/specfile] reads specs from JSON and YAML.
package ensure
