// Package batch plans or applies many calls as one, in parallel and in the order of their dependencies.
//
// A call is any Ensure, Remove, Deploy or WaitFor function of this module, or your own function of the same
// shape, together with its client and its spec. [Run] checks every spec before the first write, and returns one
// [Summary] of what was done, what failed and what was skipped. The calls are idempotent, so running the batch
// again finishes the job.
//
// # Plans
//
// In a dry run, each call sees what the calls that it comes after would create, change or remove. So the plan of
// a service that comes [Call.After] its new network is the same as the apply, and a mistyped network is still
// [ensure.ErrNotFound]. A plan assumes that the rollouts of earlier calls succeed and have finished.
//
// # Applying what was reviewed
//
// With an [Options.ReviewKey], a plan has a fingerprint. Give the fingerprint as [Options.Reviewed], and Run
// plans again and writes nothing unless the plan is still the same, secret values included.
package batch
