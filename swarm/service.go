package swarm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ServiceResult is the outcome of a call on a service. ID and Image are empty if there is no such service.
type ServiceResult struct {
	ensure.Report

	// ID identifies the service.
	ID string `json:"id,omitempty"`
	// Image is as it is stored, with any digest.
	Image string `json:"image,omitempty"`
	// Ports are those that are published, with the ones that Docker has picked so far. A host-mode port
	// that it picks differs from task to task, and is not shown.
	Ports []Port `json:"ports,omitempty"`

	// RestartsTasks means that the change replaces every task, resumes a paused update, or runs a job again.
	RestartsTasks bool `json:"restartsTasks,omitempty"`

	// Since is for [ServiceWait.Since].
	Since time.Time `json:"since,omitzero"`
}

func serviceResult(report ensure.Report, service *dockerapi.Service) ServiceResult {
	live := ptr.Value(service)
	return ServiceResult{
		Report: report, ID: live.ID, Image: ptr.Value(live.Spec.TaskTemplate.ContainerSpec).Image, Ports: each(live.Endpoint.Ports, decodePort),
	}
}

func serviceResource(name string) string { return strings.TrimSpace("swarm service " + name) }

// EnsureService creates a service, or updates those of its settings that the spec gives and that differ.
// It sends all else back exactly as it is stored, so tasks restart only when they must, and the result says
// when they do. It does not wait for them; [WaitForService] does.
//
// A missing secret, config or network is [ensure.ErrNotFound], a change of mode is [ensure.ErrImmutable],
// and a field that the daemon is too old for is [ensure.ErrRefused].
//
// When nothing differs it costs one request, plus one if the spec names networks, one more for "host" or
// "bridge" among them, and one for ResolveImage.
func EnsureService(ctx context.Context, c *Client, spec ServiceSpec, opts *ensure.Options) (ServiceResult, error) {
	call := serviceCall{client: c, spec: spec}
	report, err := converge.Run(ctx, serviceResource(spec.Name), &call, opts)
	if err == nil || report.Changed() {
		report.Warnings = slices.Concat(report.Warnings, call.spec.ineffective(ptr.Value(call.live).Spec), call.notStored)
	}
	result := serviceResult(report, call.live)
	result.RestartsTasks = (call.restarts || call.mayHaveRestarted) && report.Changed()
	if status := ptr.Value(ptr.Value(call.live).UpdateStatus); !call.sent && (isRollback(status) || isPaused(status)) {
		result.Since = ptr.Value(status.StartedAt)
	}
	return result, err
}

type serviceCall struct {
	client *Client
	spec   ServiceSpec // in normal form once it is validated

	live      *dockerapi.Service
	networks  networkIndex
	resolved  bool
	claim     nameClaim
	sent      bool
	restarts  bool
	notStored []string

	mayHaveRestarted bool // by an update that got no clear reply
}

func (s *serviceCall) Validate(context.Context) error {
	var faults fault.List
	s.client.validate(&faults, "the client")
	s.spec.validate(&faults)
	s.spec = s.spec.normal()
	return faults.Err(ensure.ErrInvalid)
}

func (s *serviceCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	if err := s.read(ctx, &plan); err != nil {
		return plan, err
	}
	stored := engine.ServiceSpec{Annotations: engine.Annotations{Name: s.spec.Name}, Mode: s.spec.Mode.forDaemon()}
	switch {
	case s.live == nil && s.spec.Image == "":
		return plan, cmp.Or(plan.Missing, fault.New(ensure.ErrInvalid, "the service does not exist, and Image is required to create it"))
	case s.live != nil && s.live.Spec.TaskTemplate.ContainerSpec == nil:
		return plan, fault.New(ensure.ErrImmutable, "it is a %s service, not one of containers", s.live.Spec.TaskTemplate.Runtime)
	case s.live != nil:
		stored = s.live.Spec
	}
	update, err := compareService(stored, s.spec, s.networks.names())
	if err != nil || len(update.Changes) == 0 {
		return plan, err
	}
	if s.live == nil {
		// The daemon's defaults for these follow each other, so what is given is sent even if it looks like one.
		update.Patch.MaxConcurrent, update.Patch.TotalCompletions = s.spec.MaxConcurrent, s.spec.TotalCompletions
	}
	ids, err := s.findIDs(ctx, update.Patch, plan.Missing != nil)
	if err := plan.Note(err); err != nil {
		return plan, err
	}
	plan.Steps = []converge.Step{s.step(serviceWrite(update.baseline(stored, ids), update.appliedTo(stored, ids), s.spec.RegistryAuth), update.Changes)}
	return plan, nil
}

func (s *serviceCall) read(ctx context.Context, plan *converge.Plan) (err error) {
	s.live, err = findService(ctx, s.client, s.spec.Name)
	if err := plan.Note(asPrerequisite(err)); err != nil {
		return err
	}
	if err := s.client.needs(ctx, s.spec.newerFeatures()); err != nil {
		return err
	}
	if len(s.spec.Networks) > 0 && plan.Missing == nil || s.spec.Networks != nil && s.live != nil && len(attachments(s.live.Spec)) > 0 {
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
		return fmt.Errorf("asking the registry for %s: %w", s.spec.Image, fault.Redact(err, s.spec.RegistryAuth.secrets()))
	}
	s.spec.Image, s.resolved = s.spec.Image+"@"+digest, true
	return nil
}

// findIDs looks up only what the patch names. Its ErrNotFound names all that is missing.
func (s *serviceCall) findIDs(ctx context.Context, patch ServiceSpec, noSwarm bool) (found ids, err error) {
	if noSwarm {
		return found, nil
	}
	name := func(f File) string { return f.Name }
	if found.secrets, err = secretKind.ids(ctx, s.client, each(patch.Secrets, name)); err != nil {
		return found, err
	}
	if found.configs, err = configKind.ids(ctx, s.client, each(patch.Configs, name)); err != nil {
		return found, err
	}
	found.networks = s.networks

	var missing fault.List
	note := func(kind, maker string, names []string, ids map[string]string) {
		for _, name := range where(names, func(name string) bool { return ids[name] == "" }) {
			if versions := where(slices.Sorted(maps.Keys(ids)), func(other string) bool { return blob{name: other}.number(name) > 0 }); len(versions) > 0 {
				missing.Addf("%s %s; name one of its versions, %q", kind, name, versions)
			} else {
				missing.Addf("%s %s; create it with %s", kind, name, maker)
			}
		}
	}
	note("secret", "EnsureSecret", each(patch.Secrets, name), found.secrets)
	note("config", "EnsureConfig", each(patch.Configs, name), found.configs)
	note("network", "EnsureNetwork", each(patch.Networks, func(a Attachment) string { return a.Name }), found.networks)
	return found, missing.Err(ensure.ErrNotFound)
}

func (s *serviceCall) step(write dockerapi.ServiceWrite, changes []ensure.Change) converge.Step {
	live, auth := s.live, s.spec.RegistryAuth
	if live == nil {
		return converge.Step{
			Name: "ServiceCreate", Action: ensure.Created, Changes: slices.Concat(s.spec.creation(), auth.changes(ensure.Created)),
			Confirm: s.hasHadSpec,
			Write: func(ctx context.Context) error {
				s.sent = true
				return s.claim.check(s.spec.Name, s.client.api.CreateService(ctx, write))
			},
		}
	}
	step := converge.Step{
		Name: "ServiceUpdate", Action: ensure.Updated, Changes: slices.Concat(changes, auth.changes(ensure.Updated)),
		Confirm: func() bool { return ptr.Value(s.live).ID == live.ID }, // and not a removal by another writer
		Write: func(ctx context.Context) error {
			s.sent = true
			err := s.client.api.UpdateService(ctx, *live, write)
			s.mayHaveRestarted = s.mayHaveRestarted || s.restarts && converge.IsUnclear(err)
			return err
		},
	}
	s.restarts, step.Warnings = effectOnTasks(live, write.Spec)
	return step
}

// hasHadSpec tells a service that this call created from a namesake that another writer created.
func (s *serviceCall) hasHadSpec() bool {
	matches := func(stored *engine.ServiceSpec) bool {
		if stored == nil {
			return false
		}
		update, err := compareService(*stored, s.spec, s.networks.names())
		return err == nil && len(update.Changes) == 0
	}
	return s.live != nil && (matches(&s.live.Spec) || matches(s.live.PreviousSpec))
}

// effectOnTasks says whether an update replaces tasks, and warns of that.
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
func (s *serviceCall) Settle(ctx context.Context) error {
	if !s.sent {
		return nil
	}
	live, err := findService(ctx, s.client, s.spec.Name)
	switch {
	case err != nil:
		return awaitManager(err)
	case live == nil:
		return fault.New(ensure.ErrConflict, "the service was removed meanwhile")
	}
	before := s.live
	s.live = live
	if isRollback(ptr.Value(live.UpdateStatus)) {
		return nil // WaitForService tells of that
	}
	update, err := compareService(live.Spec, s.spec, s.networks.names())
	// After this call's write and no other, the previous spec is the one that the call read.
	if previous := live.PreviousSpec; len(update.Changes) > 0 && previous != nil && (before == nil || s.hasHadSpec() || !sameJSON(*previous, before.Spec)) {
		return errOverwritten(update.Changes)
	}
	for _, change := range update.Changes {
		s.notStored = append(s.notStored, change.Path+" does not read back as it was sent: the daemon has dropped it")
	}
	return err
}
