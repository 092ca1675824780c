package swarm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ServiceResult is the outcome of a call on a service. ID and Image are empty if there is no such service.
type ServiceResult struct {
	ensure.Report

	// ID identifies the service.
	ID string `json:"id,omitempty"`
	// Image is the image as the service stores it, with any digest.
	Image string `json:"image,omitempty"`
	// Ports are the published ports, including those that Docker has picked so far. A host-mode port
	// that Docker picks differs from task to task, and is not shown.
	Ports []Port `json:"ports,omitempty"`

	// RestartsTasks means that the change replaces every task, resumes a paused update, or runs a job again.
	RestartsTasks bool `json:"restartsTasks,omitempty"`

	// Since is the start of a rollback or a paused update from before this call, if the call wrote nothing.
	// Pass it as [ServiceWait.Since].
	Since time.Time `json:"since,omitzero"`
}

func serviceResult(report ensure.Report, service *dockerapi.Service) ServiceResult {
	live := ptr.Value(service)
	return ServiceResult{
		Report: report, ID: assigned(live.ID), Image: ptr.Value(live.Spec.TaskTemplate.ContainerSpec).Image, Ports: mapSlice(live.Endpoint.Ports, decodePort),
	}
}

const kindService = "swarm service"

// EnsureService creates a service, or updates the settings in which an existing service differs from the spec.
// It sends all other settings back exactly as they are stored, so tasks restart only when they must, and
// [ServiceResult.RestartsTasks] says when they do. It does not wait for the tasks; [WaitForService] does.
//
// It returns [ensure.ErrNotFound] for a missing secret, config or network, [ensure.ErrImmutable] for a change
// of mode, and [ensure.ErrRefused] for a field that the daemon is too old for.
//
// When nothing differs it sends one request, plus one if the spec names networks, one more for "host" or
// "bridge" among them, and one for ResolveImage.
func EnsureService(ctx context.Context, c *Client, spec ServiceSpec, opts *ensure.Options) (ServiceResult, error) {
	call := serviceCall{client: c, spec: spec}
	report, err := converge.Run(ctx, c.call(kindService, spec.Name), &call, opts)
	result := serviceResult(report, call.live)
	result.RestartsTasks, result.Since = (call.restarts || call.mayHaveRestarted) && report.Changed(), call.since
	return result, err
}

type serviceCall struct {
	client *Client
	spec   ServiceSpec // in normal form once it is validated
	rerun  bool        // a job runs again even if its spec is the same

	live     *dockerapi.Service
	networks networkIndex
	resolved bool
	claim    nameClaim
	since    time.Time
	restarts bool

	mayHaveRestarted bool // by an update with an unclear outcome
}

func (s *serviceCall) Validate(problems *errs.Problems) {
	s.client.validate(problems, "client")
	problems.Include("", s.spec.Validate())
	s.spec = s.spec.normal()
}

func (s *serviceCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if err := s.read(ctx, &plan); err != nil {
		return plan, err
	}
	s.since = time.Time{}
	if status := ptr.Value(ptr.Value(s.live).UpdateStatus); !past.Sent() && (isRollback(status) || isPaused(status)) {
		s.since = ptr.Value(status.StartedAt)
	}
	err = s.planWrite(ctx, &plan)
	return plan, err
}

// planWrite compares the service that has been read with the spec, and adds the step that the difference calls for.
func (s *serviceCall) planWrite(ctx context.Context, plan *converge.Plan) error {
	stored := blankService(s.spec)
	switch {
	case s.spec.Image == "" && plan.Missing != nil:
		return nil //nolint:nilerr // the engine returns Missing
	case s.live == nil && s.spec.Image == "":
		return errs.Invalid("image", "is required to create the service, which does not exist")
	case s.live != nil && s.live.Spec.TaskTemplate.ContainerSpec == nil:
		return errs.Immutable("the existing service has the runtime %s, and runs no containers", s.live.Spec.TaskTemplate.Runtime)
	case s.live != nil:
		stored = s.live.Spec
	}
	update, err := compareService(stored, s.spec, s.networks.names())
	if s.rerun && s.live != nil {
		update.force, update.Changes = true, append(update.Changes, forceChange(stored))
	}
	if err != nil || len(update.Changes) == 0 {
		return err
	}
	if s.live == nil {
		// The daemon's defaults for these follow each other, so what is given is sent even if it looks like a default.
		update.Patch.MaxConcurrent, update.Patch.TotalCompletions = s.spec.MaxConcurrent, s.spec.TotalCompletions
		if s.spec.Exact { // as the docker command sends it; see blankService
			update.Patch.Restart = s.spec.Restart
		}
	}
	ids, err := s.findIDs(ctx, update.Patch, plan.Missing != nil)
	if err := plan.NoteMissing(err); err != nil {
		return err
	}
	step := s.step(serviceWrite(update.baseline(stored, ids), update.appliedTo(stored, ids), s.spec.RegistryAuth), update.Changes)
	step.Warnings = append(step.Warnings, s.spec.ineffective(stored)...)
	plan.Steps = []converge.Step{step}
	plan.Predict = func(ctx context.Context) { predictService(ctx, s.client, s.live, update.asStored(stored, ids)) }
	return nil
}

func (s *serviceCall) read(ctx context.Context, plan *converge.Plan) (err error) {
	s.live, err = findService(ctx, s.client, s.spec.Name)
	if err := plan.NoteMissing(s.client.asPrerequisite(err)); err != nil {
		return err
	}
	if err := s.client.requireAPI(ctx, s.spec.newerFeatures()); err != nil {
		return err
	}
	if len(s.spec.Networks) > 0 && plan.Missing == nil || (s.spec.Networks != nil || s.spec.Exact) && s.live != nil && len(attachments(s.live.Spec)) > 0 {
		if s.networks, err = indexNetworks(ctx, s.client, s.spec.Networks); err != nil {
			return err
		}
	}
	return s.resolveImage(ctx)
}

// resolveImage pins the spec's tag, once for the call.
func (s *serviceCall) resolveImage(ctx context.Context) error {
	if !s.spec.ResolveImage || s.resolved || strings.Contains(s.spec.Image, "@") {
		return nil
	}
	digest, err := s.client.api.Digest(ctx, s.spec.Image, s.spec.RegistryAuth.header())
	if err != nil {
		return fmt.Errorf("asking the registry for %s: %w", s.spec.Image, errs.Redact(err, s.spec.RegistryAuth.secrets()))
	}
	s.spec.Image, s.resolved = s.spec.Image+"@"+digest, true
	return nil
}

// findIDs looks up only what the patch names. Its error has an ensure.NotFoundError for each that is missing.
func (s *serviceCall) findIDs(ctx context.Context, patch ServiceSpec, noSwarm bool) (found ids, err error) {
	if noSwarm {
		return found, nil
	}
	name := func(f File) string { return f.Name }
	if found.secrets, err = secretKind.ids(ctx, s.client, mapSlice(patch.Secrets, name)); err != nil {
		return found, err
	}
	if found.configs, err = configKind.ids(ctx, s.client, mapSlice(patch.Configs, name)); err != nil {
		return found, err
	}
	found.networks = s.networks

	var missing []error
	note := func(kind, creator string, names []string, ids map[string]string) {
		for _, name := range filter(names, func(name string) bool { return ids[name] == "" }) {
			if versions := filter(slices.Sorted(maps.Keys(ids)), func(other string) bool { return blob{name: other}.number(name) > 0 }); len(versions) > 0 {
				missing = append(missing, errs.NotFound(kind, name, "name one of its versions, %q", versions))
			} else {
				missing = append(missing, errs.NotFound(kind, name, "create it with %s", creator))
			}
		}
	}
	note(secretKind.resourceKind(), "EnsureSecret", mapSlice(patch.Secrets, name), found.secrets)
	note(configKind.resourceKind(), "EnsureConfig", mapSlice(patch.Configs, name), found.configs)
	note(kindNetwork, "EnsureNetwork", mapSlice(patch.Networks, func(a Attachment) string { return a.Name }), found.networks)
	return found, errs.Join(missing...)
}

func (s *serviceCall) step(write dockerapi.ServiceWrite, changes []ensure.Change) converge.Step {
	live, auth := s.live, s.spec.RegistryAuth
	if live == nil {
		return converge.Step{
			Name: "ServiceCreate", Action: ensure.Created, Changes: slices.Concat(s.spec.creation(), auth.changes(ensure.Created)),
			Confirm: s.hasHadSpec, Withheld: withheldOf(write),
			Write: func(ctx context.Context) converge.Outcome {
				return s.claim.check(s.spec.Name, s.client.api.CreateService(ctx, write))
			},
		}
	}
	step := converge.Step{
		Name: "ServiceUpdate", Action: ensure.Updated, Changes: slices.Concat(changes, auth.changes(ensure.Updated)), Withheld: withheldOf(write),
		Confirm: func() bool { return ptr.Value(s.live).ID == live.ID }, // and not a removal by another writer
		Write: func(ctx context.Context) converge.Outcome {
			s.since = time.Time{}
			outcome := s.client.api.UpdateService(ctx, *live, write)
			s.mayHaveRestarted = s.mayHaveRestarted || s.restarts && outcome.Unclear
			return outcome
		},
	}
	if !s.rerun {
		s.restarts, step.Warnings = effectOnTasks(live, write.Spec)
	}
	return step
}

// hasHadSpec tells a service that this call created from a service that another writer created with the same name.
func (s *serviceCall) hasHadSpec() bool {
	return s.live != nil && (s.satisfies(s.live.Spec, s.spec) || s.live.PreviousSpec != nil && s.satisfies(*s.live.PreviousSpec, s.spec))
}

// satisfies reports whether a stored service needs no change to match a spec.
func (s *serviceCall) satisfies(stored engine.ServiceSpec, spec ServiceSpec) bool {
	update, err := compareService(stored, spec, s.networks.names())
	return err == nil && len(update.Changes) == 0
}

// effectOnTasks says whether an update replaces tasks, and returns the warnings about its effect.
func effectOnTasks(live *dockerapi.Service, next engine.ServiceSpec) (restarts bool, warnings []string) {
	switch status := ptr.Value(live.UpdateStatus); {
	case modeOf(next.Mode).job():
		return true, []string{"this runs the job again"}
	case replacesTasks(live.Spec, next):
		return true, []string{"this restarts every task"}
	case isPaused(status):
		return true, []string{"this resumes the paused update, and so restarts the tasks that it has not reached; it can no longer roll back"}
	case status.State == engine.UpdateStateUpdating:
		return false, []string{"the update under way goes on, but can no longer roll back"}
	case movesTasks(live.Spec, next):
		return false, []string{"this moves the tasks whose nodes no longer fit"}
	default:
		return false, nil
	}
}

// Settle reads the service after a write, and warns of what the daemon has dropped.
func (s *serviceCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if !past.Sent() {
		return converge.Done(s.spec.ineffective(ptr.Value(s.live).Spec)...)
	}
	live, err := findService(ctx, s.client, s.spec.Name)
	switch {
	case err != nil:
		return converge.Failed(awaitManager(err))
	case live == nil:
		return converge.Failed(errs.Conflict("the service was removed meanwhile"))
	}
	before := s.live
	s.live = live
	if isRollback(ptr.Value(live.UpdateStatus)) {
		return converge.Done() // WaitForService reports the rollback
	}
	update, err := compareService(live.Spec, s.spec, s.networks.names())
	// After this call's write and no other, the previous spec is the spec that the call read.
	if previous := live.PreviousSpec; len(update.Changes) > 0 && previous != nil && (before == nil || s.hasHadSpec() || !sameJSON(*previous, before.Spec)) {
		return converge.Failed(errOverwritten(update.Changes))
	}
	outcome := converge.Failed(err)
	for _, change := range update.Changes {
		outcome.Warnings = append(outcome.Warnings, change.Path+": does not read back as it was sent; the daemon has dropped it")
	}
	return outcome
}
