package swarm

import (
	"cmp"
	"reflect"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// defaultsFor returns what a service has when its spec gives nothing but a mode.
func defaultsFor(mode Mode) ServiceSpec {
	return decodeService(engine.ServiceSpec{Mode: mode.forDaemon()}, nil)
}

// exactly compares a live service with an Exact spec. It also returns the live values of the fields that change.
func exactly(live, want ServiceSpec) (update diff.Update[ServiceSpec], replaced ServiceSpec) {
	defaults := defaultsFor(live.Mode)
	defaults.Replicas = live.Replicas
	if live.Mode == ModeReplicatedJob {
		defaults.TotalCompletions = cmp.Or(want.MaxConcurrent, defaults.TotalCompletions)
	}
	if live.Mode.job() { // a job ignores its update policy, and Docker refuses to be sent a policy
		defaults.Update = live.Update
	}
	// The docker command stores an image's platforms together with its digest.
	if live.Image == want.Image || sameImage(live.Image, want.Image) {
		defaults.Placement.Platforms = live.Placement.Platforms
	}
	update, replaced = diff.Replace(serviceRules, live, diff.Fill(serviceRules, defaults, want))

	// In a patch, an empty list or map clears a field.
	patch := reflect.ValueOf(&update.Patch).Elem()
	for i := range patch.NumField() {
		switch field := patch.Field(i); {
		case reflect.ValueOf(replaced).Field(i).IsZero(), !field.IsZero():
		case field.Kind() == reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		case field.Kind() == reflect.Map:
			field.Set(reflect.MakeMap(field.Type()))
		}
	}
	return update, replaced
}

// cleared returns stored without the replaced fields that a patch has no way to clear.
func cleared(stored engine.ServiceSpec, replaced ServiceSpec) engine.ServiceSpec {
	c := ptr.Value(stored.TaskTemplate.ContainerSpec)
	clearIf(&c.User, replaced.User)
	clearIf(&c.Dir, replaced.WorkingDir)
	clearIf(&c.Hostname, replaced.Hostname)
	clearIf(&c.StopSignal, replaced.StopSignal)
	clearIf(&c.Init, replaced.Init)
	clearIf(&c.Healthcheck, replaced.HealthCheck)
	clearIf(&c.DNSConfig, replaced.DNS)
	clearIf(&stored.TaskTemplate.LogDriver, replaced.Logging)
	stored.TaskTemplate.ContainerSpec = &c
	return stored
}

func clearIf[Field, Value any](field *Field, replaced Value) {
	replace(field, replaced, func(Value) (zero Field) { return zero })
}

// blankService returns the spec that a new service starts from. An Exact service gets the empty blocks that
// `docker stack deploy` sends, or else that command's next deploy would restart every task.
func blankService(spec ServiceSpec) engine.ServiceSpec {
	blank := engine.ServiceSpec{Annotations: engine.Annotations{Name: spec.Name}, Mode: spec.Mode.forDaemon()}
	if spec.Exact {
		blank.EndpointSpec = &engine.EndpointSpec{}
		blank.TaskTemplate = engine.TaskSpec{
			ContainerSpec: &engine.ContainerSpec{Privileges: &engine.Privileges{}}, Resources: &engine.ResourceRequirements{}, Placement: &engine.Placement{},
		}
	}
	return blank
}
