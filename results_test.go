package ensure_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/scaling"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/waitfor"
)

func results() map[string]any {
	byName := map[string]any{}
	for _, result := range []any{
		new(ecs.ClusterResult), new(ecs.DeployResult), new(ecs.PruneResult), new(ecs.ServiceResult), new(ecs.TaskDefinitionResult),
		new(ecs.TaskResult), new(ecs.ServiceStatus), new(scaling.Result),
		new(swarm.ClusterResult), new(swarm.ConfigResult), new(swarm.MembershipResult), new(swarm.NetworkResult), new(swarm.NodeResult),
		new(swarm.SecretResult), new(swarm.ServiceResult), new(swarm.JobResult), new(stack.Result),
		new(swarm.DrainResult), new(swarm.MaintenanceResult), new(openshift.MaintenanceResult),
		new(openshift.CertificateResult), new(openshift.DrainResult), new(openshift.NodeResult), new(waitfor.Result),
	} {
		byName[reflect.TypeOf(result).Elem().String()] = result
	}
	return byName
}

// Results get stored, and every later release must read them whole. So the file only ever gains keys.
func TestStoredResultsReadBackWhole(t *testing.T) {
	var stored map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(read(t, "testdata/results.json")), &stored))
	require.Len(t, stored, len(results()))

	for name, result := range results() {
		decoder := json.NewDecoder(bytes.NewReader(stored[name]))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(result), name)
		encoded, err := json.Marshal(result)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored[name]), string(encoded), name)
		assert.Empty(t, unpinned(name, reflect.ValueOf(result).Elem()))
	}
}

// unpinned returns the fields that go in JSON, and that the file leaves empty. The report has a test of its own.
func unpinned(path string, v reflect.Value) (paths []string) {
	switch {
	case v.IsZero():
		return []string{path}
	case v.Kind() == reflect.Slice:
		return unpinned(path, v.Index(0))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !field.Anonymous && field.Tag.Get("json") != "-" {
				paths = append(paths, unpinned(path+"."+field.Name, value)...)
			}
		}
	}
	return paths
}
