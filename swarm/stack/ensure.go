package stack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Result is the outcome of a call on a stack. Its Parts are the reports of the networks, secrets, configs and services,
// and the paths of its changes begin with the object, as in "services[shop_web].image".
type Result struct {
	ensure.Report

	// Restarted names the services whose tasks the call replaces, and the jobs that it runs again.
	Restarted []string `json:"restarted,omitempty"`
	// Failed names the services whose rollout failed, was rolled back or ran out of time. It leaves out the
	// services that were not written because of the failure.
	Failed []string `json:"failed,omitempty"`

	// Secrets and Configs map a name in the spec to the name of its current version, as "shop_key" to
	// "shop_key-v2". A job or a service outside the stack needs the current name, since older versions keep their data.
	// After an error they are nil.
	Secrets map[string]string `json:"secrets,omitempty"`
	Configs map[string]string `json:"configs,omitempty"`
}

// parallelism is how many objects are written at a time. A manager handles writes in turn, so more gains little.
const parallelism = 8

// Ensure makes a stack match the spec, and waits for its services as [swarm.WaitForService] does. It plans the whole
// stack first, and writes nothing if any part of the plan fails. Then it writes only what differs: networks, secrets
// and configs, then services in the order of DependsOn, and last the removals of Prune.
//
// It returns [ensure.ErrNotFound] for a missing external object, and [ensure.ErrImmutable] for a changed network or
// mode. It returns [ensure.ErrRefused] if a service outside the stack has one of the spec's names or published ports, or if
// a secret or config from outside would become the stack's. A rollout that fails or is rolled back is an [ensure.RolloutError].
//
// After a failure, calling again makes the writes that are missing. It does not retry a failed job or a
// paused update: change the service, or call [swarm.RestartService].
//
// When nothing differs it sends five requests, however large the stack is, or four with NoWait.
func Ensure(ctx context.Context, c *swarm.Client, spec Spec, opts *ensure.Options) (Result, error) {
	call := ensureCall{client: c, given: spec, spec: spec.deployed(), secrets: versions{}, configs: versions{}, written: map[string]swarm.ServiceResult{}}
	report, err := runParent(ctx, spec.Name, &call, opts)
	result := Result{Report: report, Failed: slices.Sorted(slices.Values(call.failed))}
	if err == nil {
		result.Secrets, result.Configs = call.secrets, call.configs
	} else if len(report.Parts) == 0 { // the check has failed, perhaps for a reason that a warning names
		result.Warnings = slices.Clone(spec.Warnings)
	}
	for _, part := range report.Parts {
		if written := call.written[part.ResourceName]; part.Changed() && written.Resource == part.Resource && written.RestartsTasks {
			result.Restarted = append(result.Restarted, part.ResourceName)
		}
	}
	return result, err
}

func runParent(ctx context.Context, name string, parent converge.Parent, opts *ensure.Options) (ensure.Report, error) {
	return converge.RunParent(dockerapi.Share(ctx, selector(name)), converge.Call{Kind: "swarm stack", Name: name, ChecksFirst: true}, parent, opts)
}

// selector is the label of a stack's objects, as a filter.
func selector(name string) string { return namespaceLabel + "=" + name }

func validateClient(problems *errs.Problems, c *swarm.Client) {
	if c == nil {
		problems.Add("client", "must come from NewClient")
	}
}

// ensureCall runs its children twice in a real run: as a check, and then to write.
type ensureCall struct {
	client      *swarm.Client
	given, spec Spec

	found     *inventory      // what the swarm had before the first write
	portOrder dependencies    // the services that must give up a port before another service takes it
	lingering map[string]bool // under NoWait, the objects that tasks from before the update still use, by their path

	mu               sync.Mutex
	secrets, configs versions
	written          map[string]swarm.ServiceResult // by the service's name
	failed           []string
}

// versions holds the name of each secret's or config's present version, by the name in the spec.
type versions = map[string]string

// dependencies holds, by a service's name, the services that come before it.
type dependencies = map[string][]string

func (e *ensureCall) Validate(problems *errs.Problems) {
	validateClient(problems, e.client)
	problems.Include("", e.given.Validate())
}

func (e *ensureCall) RunChildren(ctx context.Context, group *converge.Group) error {
	group.Warn(e.spec.Warnings...)
	if err := e.survey(ctx); err != nil {
		return err
	}
	group.Warn(e.found.labelledExternals(e.spec)...)
	var failure error
	for _, stage := range []func() error{
		func() error { return group.Run(ctx, 1, e.networks()...) }, // in turn, so that each sees the subnets before it
		func() error { return group.Run(ctx, parallelism, e.secretsAndConfigs()...) },
		func() error { return group.Run(ctx, parallelism, e.services()...) },
		func() error { return group.Run(ctx, parallelism, e.waits(false)...) },
		func() error { return e.prune(ctx, group) },
	} {
		if failure = errs.Join(failure, stage()); !group.GoesOnAfter(failure) {
			break
		}
	}
	return failure
}

// survey reads the swarm once, and refuses a name or a port that a service outside the spec has.
func (e *ensureCall) survey(ctx context.Context) (err error) {
	if e.found != nil {
		return nil
	}
	// In no swarm, each child reports the missing swarm together with its plan.
	if e.found, err = takeInventory(ctx, e.client, e.spec.Name); err != nil && !errors.Is(err, ensure.ErrNotFound) {
		return err
	}
	if e.portOrder, err = e.found.check(e.spec); err == nil && e.spec.Prune && e.spec.NoWait {
		e.lingering, err = e.found.usedBy(ctx, e.client, e.spec.Services)
	}
	return err
}

// child makes a child of one of package swarm's functions. then, if set, gets the result under the lock.
func child[S any, R ensure.Result](e *ensureCall, path string, fn function[S, R], spec func() S, then func(R)) converge.Child {
	return converge.Child{
		ID: path, Path: converge.Under(path), Main: len(e.found.services) == 0,
		Func: func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
			e.mu.Lock()
			given := spec()
			e.mu.Unlock()
			result, err := fn(ctx, e.client, given, opts)
			if then != nil {
				e.mu.Lock()
				defer e.mu.Unlock()
				then(result)
			}
			return ensure.ReportOf(result), err
		},
	}
}

type function[S, R any] = func(context.Context, *swarm.Client, S, *ensure.Options) (R, error)

func fixed[S any](spec S) func() S { return func() S { return spec } }

func (e *ensureCall) networks() (children []converge.Child) {
	for _, network := range e.spec.Networks {
		children = append(children, child(e, pathOf("networks", network.Name), swarm.EnsureNetwork, fixed(network), nil))
	}
	return children
}

func (e *ensureCall) secretsAndConfigs() (children []converge.Child) {
	for _, secret := range e.spec.Secrets {
		note := func(r swarm.SecretResult) { e.secrets[secret.Name] = r.Name }
		children = append(children, e.onlyIfOwn(child(e, pathOf("secrets", secret.Name), swarm.EnsureSecret, fixed(secret), note)))
	}
	for _, config := range e.spec.Configs {
		note := func(r swarm.ConfigResult) { e.configs[config.Name] = r.Name }
		children = append(children, e.onlyIfOwn(child(e, pathOf("configs", config.Name), swarm.EnsureConfig, fixed(config), note)))
	}
	return children
}

// onlyIfOwn refuses a plan that gives the stack's label to an existing secret or config, since Remove would then delete it.
func (e *ensureCall) onlyIfOwn(child converge.Child) converge.Child {
	plan := child.Func
	child.Func = func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
		report, err := plan(ctx, opts)
		if report.DryRun && report.Action == ensure.Updated && slices.Contains(diff.Paths(report.Changes), pathOf("labels", namespaceLabel)) {
			return ensure.Report{}, errs.Refused("%s: exists, and is not part of this stack; mark it external, or give it the label %s", child.ID, selector(e.spec.Name))
		}
		return report, err
	}
	return child
}

// services returns the writes, after the waits for the services that other services depend on.
func (e *ensureCall) services() []converge.Child {
	children := e.waits(true)
	for _, service := range e.spec.Services {
		write := child(e, pathOf("services", service.Name), swarm.EnsureService,
			func() swarm.ServiceSpec { return e.withVersions(service) }, func(r swarm.ServiceResult) { e.written[service.Name] = r })
		for _, before := range e.spec.DependsOn[service.Name] {
			if write.After = append(write.After, pathOf("services", before)); !e.spec.NoWait {
				write.After = append(write.After, pathOf("rollouts", before))
			}
		}
		for _, before := range e.portOrder[service.Name] {
			write.After = append(write.After, pathOf("services", before))
		}
		children = append(children, write)
	}
	return children
}

// withVersions gives a service the present version of each secret and config, under the same file name.
func (e *ensureCall) withVersions(service swarm.ServiceSpec) swarm.ServiceSpec {
	present := func(names versions, files []swarm.File) []swarm.File {
		return edited(files, func(file *swarm.File) {
			file.Name, file.Target = cmp.Or(names[file.Name], file.Name), cmp.Or(file.Target, file.Name)
		})
	}
	service.Secrets, service.Configs = present(e.secrets, service.Secrets), present(e.configs, service.Configs)
	return service
}

// waits returns the waits of the services that others depend on, or else the waits of the rest. The rest are awaited
// once every service has been written, so that a service that is already broken holds up no other.
func (e *ensureCall) waits(dependedOn bool) (children []converge.Child) {
	needed := map[string]bool{}
	for _, names := range e.spec.DependsOn {
		for _, name := range names {
			needed[name] = true
		}
	}
	for _, service := range e.spec.Services {
		if !e.spec.NoWait && needed[service.Name] == dependedOn {
			wait := converge.Child{ID: pathOf("rollouts", service.Name), Awaits: pathOf("services", service.Name), OnlyWaits: true, Func: e.waitFor(service.Name)}
			if dependedOn {
				wait.After = []string{wait.Awaits}
			}
			children = append(children, wait)
		}
	}
	return children
}

func (e *ensureCall) waitFor(name string) func(context.Context, *ensure.Options) (ensure.Report, error) {
	return func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
		e.mu.Lock()
		wait := swarm.ServiceWait{Name: name, Since: e.written[name].Since, Timeout: e.spec.Timeout, MaxCrashes: e.spec.MaxCrashes}
		e.mu.Unlock()
		result, err := swarm.WaitForService(ctx, e.client, wait, opts)
		if errors.Is(err, ensure.ErrRolloutFailed) || errors.Is(err, context.DeadlineExceeded) {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.failed = append(e.failed, name)
		}
		return result.Report, err
	}
}
