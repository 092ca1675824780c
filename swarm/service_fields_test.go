package swarm_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/property"
	"github.com/ensure/ensure/swarm"
)

// unset returns the paths of the fields that hold nothing.
func unset(path string, v reflect.Value) (paths []string) {
	switch {
	case v.IsZero() && (v.Kind() != reflect.Struct || v.NumField() > 0):
		return []string{path}
	case v.Kind() == reflect.Pointer:
		return unset(path, v.Elem())
	case v.Kind() == reflect.Slice:
		return unset(path, v.Index(0))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			paths = append(paths, unset(path+"."+field.Name, value)...)
		}
	}
	return paths
}

// This fails when an upgrade of Docker's types brings a field that has not been thought about.
func TestEveryFieldOfDockersIsMappedOrExcluded(t *testing.T) {
	const task, container = ".TaskTemplate", ".TaskTemplate.ContainerSpec"
	excluded := map[string]string{
		".Networks":                              "deprecated; it is read, and moved into the task template",
		task + ".PluginSpec":                     "not a container service",
		task + ".NetworkAttachmentSpec":          "not a container service",
		task + ".Runtime":                        "always container",
		task + ".ForceUpdate":                    "an act and not a state: RestartService",
		container + ".Privileges.CredentialSpec": "Windows only; it is kept as stored",
		container + ".Configs.Runtime":           "only for a credential spec; it is kept as stored",
		container + ".Mounts.Consistency":        "a swarm does not store it",
		container + ".Mounts.ImageOptions":       "a swarm has no image mounts",
		container + ".Mounts.ClusterOptions":     "it has no fields",

		task + ".Resources.Reservations.GenericResources.NamedResourceSpec": "only nodes have named resources",
	}
	unsetInEveryMode := map[string]int{}
	modes := []swarm.Mode{swarm.ModeReplicated, swarm.ModeGlobal, swarm.ModeReplicatedJob, swarm.ModeGlobalJob}
	for _, mode := range modes {
		var spec swarm.ServiceSpec
		property.Populate(reflect.ValueOf(&spec).Elem(), nil)
		spec.Mode, spec.Placement.Platforms = mode, []string{"linux/amd64"}
		if mode != swarm.ModeReplicated {
			spec.Replicas = nil
		}
		if mode != swarm.ModeReplicatedJob {
			spec.MaxConcurrent, spec.TotalCompletions = nil, nil
		}
		if mode == swarm.ModeReplicatedJob || mode == swarm.ModeGlobalJob {
			spec.Update, spec.Rollback = swarm.UpdatePolicy{}, swarm.UpdatePolicy{}
		}
		stored, err := swarm.StoredFor(spec)
		require.NoError(t, err)
		assert.Zero(t, swarm.Differences(stored, spec), "every field must read back")
		for _, path := range unset("", reflect.ValueOf(stored)) {
			unsetInEveryMode[path]++
		}
	}
	for path, count := range unsetInEveryMode {
		assert.Equal(t, count == len(modes), excluded[path] != "", "%s must be mapped, or excluded with a reason", path)
		delete(excluded, path)
	}
	assert.Empty(t, excluded, "these are mapped after all")
}
