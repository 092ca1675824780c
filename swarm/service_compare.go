package swarm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

type rules = map[string]diff.Rule

var serviceRules = diff.Rules{}.
	Add(reflect.TypeFor[ServiceSpec](), rules{
		"Image": {Same: sameImage}, "Env": {Sensitive: true}, "Groups": {Set: true}, "Hosts": {Set: true},
		"Name": {Ignore: true}, "Exact": {Ignore: true}, "UnsetEnv": {Ignore: true}, "ResolveImage": {Ignore: true}, "RegistryAuth": {Ignore: true},
		"Labels": {Ignore: true}, "RemoveLabels": {Ignore: true}, "ReplaceLabels": {Ignore: true},
		"ContainerLabels": {Ignore: true}, "RemoveContainerLabels": {Ignore: true},
	}).
	Add(reflect.TypeFor[HealthCheck](), rules{
		"Interval": {Optional: true}, "Timeout": {Optional: true}, "StartPeriod": {Optional: true},
		"StartInterval": {Optional: true}, "Retries": {Optional: true},
	}).
	Add(reflect.TypeFor[Logging](), rules{"Options": {Sensitive: true}}).
	Add(reflect.TypeFor[Mount](), rules{
		"Target": {Key: true}, "Propagation": {Default: "rprivate"}, "DriverOptions": {Sensitive: true}, "TmpfsOptions": {Set: true},
	}).
	Add(reflect.TypeFor[File](), rules{"Target": {Key: true}}).
	Add(reflect.TypeFor[Attachment](), rules{"Name": {Key: true}, "Aliases": {Set: true}}).
	Add(reflect.TypeFor[Port](), rules{"Target": {Key: true, Name: "port"}, "Protocol": {Key: true}}).
	Add(reflect.TypeFor[DNS](), rules{"Options": {Set: true}}).
	Add(reflect.TypeFor[Placement](), rules{"Constraints": {Set: true}, "Platforms": {Set: true}}).
	Add(reflect.TypeFor[Limits](), rules{"CPUs": {Name: "cpus"}, "PIDs": {Name: "pids"}}).
	Add(reflect.TypeFor[Reservations](), rules{"CPUs": {Name: "cpus"}}).
	Add(reflect.TypeFor[RestartPolicy](), nil).
	Add(reflect.TypeFor[UpdatePolicy](), rules{"Monitor": {Optional: true}}).
	Add(reflect.TypeFor[Security](), rules{"CapAdd": {Set: true}, "CapDrop": {Set: true}}).
	Add(reflect.TypeFor[Ulimit](), rules{"Name": {Key: true}})

func (s *ServiceSpec) labels() labelEdit {
	return labelEdit{s.Labels, s.RemoveLabels, s.ReplaceLabels || s.Exact}
}

func (s *ServiceSpec) containerLabels() labelEdit {
	return labelEdit{s.ContainerLabels, s.RemoveContainerLabels, s.Exact}
}

// serviceUpdate is how a stored service must change. Its Patch has only the fields that differ.
type serviceUpdate struct {
	diff.Update[ServiceSpec]
	live                    ServiceSpec
	replaced                ServiceSpec       // under Exact, the live values of the fields that differ
	labels, containerLabels map[string]string // nil unless they differ
	force                   bool              // raise the counter that makes Docker replace every task
}

// compareService takes a spec in normal form.
func compareService(stored engine.ServiceSpec, want ServiceSpec, networkNames map[string]string) (serviceUpdate, error) {
	live := decodeService(stored, networkNames)
	if want.Exact {
		want.Mode = cmp.Or(want.Mode, ModeReplicated)
	}
	if want.Mode != "" && want.Mode != live.Mode {
		return serviceUpdate{}, errs.Immutable("mode: is %q and cannot become %q; remove the service and create it again", live.Mode, want.Mode)
	}
	if driver := want.Logging.Driver; driver != "" && driver != live.Logging.Driver && want.Logging.Options == nil {
		want.Logging.Options = map[string]string{}
	}
	want = want.withLiveTargets(live)
	mounts := want.Mounts
	want.Mounts, _ = withoutDropped(mounts, live.Mounts)
	update := serviceUpdate{live: live}
	if want.Exact {
		update.Update, update.replaced = exactly(live, want)
	} else {
		want.Env = withLiveUnset(want.Env, live.Env)
		update.Update = diff.Merge(serviceRules, live, want)
	}
	if len(update.Patch.Mounts) > 0 {
		update.Patch.Mounts = mounts // a later Docker may store all of their options
	}

	if takesOverCount(stored, want.Replicas) {
		want.RemoveLabels = append(slices.Clone(want.RemoveLabels), extraKey)
	}
	if labels, changes := want.labels().apply(stored.Labels); len(changes) > 0 {
		update.labels, update.Changes = labels, append(update.Changes, changes...)
	}
	if labels, changes := want.containerLabels().applyAs("containerLabels", ptr.Value(stored.TaskTemplate.ContainerSpec).Labels); len(changes) > 0 {
		update.containerLabels, update.Changes = labels, append(update.Changes, changes...)
	}

	var problems errs.Problems
	want.validateCounts(&problems, live.Mode)
	update.Merged.validateEndpoint(&problems)
	return update, problems.Err()
}

// withLiveUnset takes an empty value in a spec that is not Exact to mean a live variable that has no value.
func withLiveUnset(env, live map[string]string) map[string]string {
	env = maps.Clone(env)
	for name, value := range env {
		if value == "" && live[name] == noValue {
			env[name] = noValue
		}
	}
	return env
}

// ineffective returns a warning for each setting of the spec that the daemon accepts and does not act on.
func (s ServiceSpec) ineffective(stored engine.ServiceSpec) []string {
	live := decodeService(stored, nil)
	_, warnings := withoutDropped(s.Mounts, live.Mounts)
	if s.Security.SeccompProfile != "" && cmp.Or(s.Security.Seccomp, live.Security.Seccomp) != "custom" {
		warnings = append(warnings, `security.seccompProfile: has no effect unless Seccomp is "custom"`)
	}
	return warnings
}

// appliedTo returns the whole spec to send.
func (u serviceUpdate) appliedTo(stored engine.ServiceSpec, ids ids) engine.ServiceSpec {
	next := patched(cleared(stored, u.replaced), u.Patch, ids)
	replace(&next.Labels, u.labels, asIs)
	replace(&next.TaskTemplate.ContainerSpec.Labels, u.containerLabels, asIs)
	if u.force {
		next.TaskTemplate.ForceUpdate++
	}
	return next
}

// baseline returns the stored spec with the fields that change spelled as appliedTo would spell their
// present values. The two specs then differ only in what the diff shows, and only that is written.
func (u serviceUpdate) baseline(stored engine.ServiceSpec, ids ids) engine.ServiceSpec {
	present, changing, replaced := reflect.ValueOf(&u.live).Elem(), reflect.ValueOf(u.Patch), reflect.ValueOf(u.replaced)
	for i := range present.NumField() {
		if changing.Field(i).IsZero() && replaced.Field(i).IsZero() {
			present.Field(i).SetZero()
		}
	}
	before := patched(stored, u.live, ids)
	if old := stored.Networks; len(old) > 0 { //nolint:staticcheck // an update must empty their old place
		before.Networks, before.TaskTemplate.Networks = old, stored.TaskTemplate.Networks //nolint:staticcheck // the same
	}
	return before
}

// creation returns the changes that make the service from nothing.
func (s ServiceSpec) creation() []ensure.Change {
	s.Mounts, _ = withoutDropped(s.Mounts, nil)
	_, labels := s.labels().apply(nil)
	_, containerLabels := diff.Labels("containerLabels", nil, s.ContainerLabels, nil)
	return slices.Concat(diff.Creation(serviceRules, s), labels, containerLabels)
}

// replacesTasks reports whether going from one spec to the other replaces every task. A new placement
// moves only those that no longer fit.
func replacesTasks(from, to engine.ServiceSpec) bool {
	from.TaskTemplate.Placement, to.TaskTemplate.Placement = nil, nil
	return !sameJSON(from.TaskTemplate, to.TaskTemplate) || !sameJSON(ptr.Value(from.EndpointSpec), ptr.Value(to.EndpointSpec))
}

// movesTasks reports whether the constraints differ. The rest of a placement applies only to new tasks.
func movesTasks(from, to engine.ServiceSpec) bool {
	return !slices.Equal(decodeService(from, nil).Placement.Constraints, decodeService(to, nil).Placement.Constraints)
}

func sameJSON[T any](a, b T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
