// Package ensure is the vocabulary shared by this module's idempotent Ensure and Remove
// functions: their [Options], the [Report] that they return, and their errors.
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
// The functions themselves are in one package for each platform, such as
// [github.com/ensure/ensure/ecs].
package ensure
