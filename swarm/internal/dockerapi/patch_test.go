package dockerapi

import (
	"encoding/json"
	"reflect"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPatch(t *testing.T) {
	for name, c := range map[string]struct{ stored, before, after, want string }{
		"what is equal stays as stored":  {`{"A":"x","B":1,"New":1}`, `{"A":"X","B":1,"C":0}`, `{"A":"X","B":2,"C":0}`, `{"A":"x","B":2,"New":1}`},
		"a large number keeps its value": {`{"A":9007199254740993,"B":1}`, `{"B":1}`, `{}`, `{"A":9007199254740993}`},
		"a new object is written whole":  {`{}`, `{"O":{"A":1,"B":1}}`, `{"O":{"A":1,"B":2}}`, `{"O":{"A":1,"B":2}}`},
		"a cleared object goes":          {`{"A":1,"O":{"A":1}}`, `{"O":{"A":1}}`, `{}`, `{"A":1}`},
		"but not with an unknown member": {`{"O":{"A":1,"New":1}}`, `{"O":{"A":1}}`, `{"O":null}`, `{"O":{"New":1}}`},
		"a list of texts is one value":   {`{"Env":["B","A"]}`, `{"Env":["A","B"]}`, `{"Env":["A"]}`, `{"Env":["A"]}`},
		"items are paired by key": {
			`{"Ulimits":[{"Name":"<a>","New":1},{"Name":"b","New":2},{"Name":"c","New":3}]}`,
			`{"Ulimits":[{"Name":"\u003ca\u003e"},{"Name":"b"},{"Name":"c"}]}`,
			`{"Ulimits":[{"Name":"d"},{"Name":"c","Soft":1},{"Name":"\u003ca\u003e"}]}`,
			`{"Ulimits":[{"Name":"d"},{"Name":"c","Soft":1,"New":3},{"Name":"<a>","New":1}]}`,
		},
		"of items with one key, the unchanged pair first": {
			`{"Ports":[{"TargetPort":1,"PublishedPort":1,"New":1},{"TargetPort":1,"PublishedPort":2,"New":2}]}`,
			`{"Ports":[{"TargetPort":1,"PublishedPort":1},{"TargetPort":1,"PublishedPort":2}]}`,
			`{"Ports":[{"TargetPort":1,"PublishedPort":3},{"TargetPort":1,"PublishedPort":1}]}`,
			`{"Ports":[{"TargetPort":1,"PublishedPort":3,"New":2},{"TargetPort":1,"PublishedPort":1,"New":1}]}`,
		},
		"items that are read as one stay": {
			`{"Ulimits":[{"Name":"a","Soft":1},{"Name":"a","Soft":2}]}`, `{"Ulimits":[{"Name":"a","Soft":3}]}`,
			`{"Ulimits":[{"Name":"a","Soft":3},{"Name":"b"}]}`, `{"Ulimits":[{"Name":"a","Soft":1},{"Name":"b"},{"Name":"a","Soft":2}]}`,
		},
		"an item of an unknown kind stays": {
			`{"GenericResources":[{"New":{}},{"DiscreteResourceSpec":{"Kind":"a"}}]}`,
			`{"GenericResources":[{"DiscreteResourceSpec":{"Kind":"a"}}]}`, `{}`, `{"GenericResources":[{"New":{}}]}`,
		},
	} {
		got, err := patch(json.RawMessage(c.stored), json.RawMessage(c.before), json.RawMessage(c.after))
		require.NoError(t, err)
		assert.JSONEq(t, c.want, string(got), name)
	}
	got, err := patch(json.RawMessage(`{"A":9007199254740993}`), map[string]int{}, map[string]int{"B": 1})
	require.NoError(t, err)
	assert.Contains(t, string(got), "9007199254740993", "JSONEq would compare it as a float")
}

// Without a key, a list is replaced whole, and its items lose their unknown members.
func TestEveryListOfObjectsHasAKey(t *testing.T) {
	var lists []string
	var walk func(name string, of reflect.Type)
	walk = func(name string, of reflect.Type) {
		isList := false
		for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
			of, isList = of.Elem(), isList || of.Kind() == reflect.Slice
		}
		if of.Kind() != reflect.Struct || name == "PluginSpec" { // which no call changes
			return
		}
		if isList {
			lists = append(lists, name)
			assert.Contains(t, itemKeys, name)
		}
		for field := range of.Fields() {
			walk(field.Name, field.Type)
		}
	}
	for _, spec := range []any{engine.ServiceSpec{}, engine.Spec{}, engine.NodeSpec{}, engine.SecretSpec{}} {
		walk("", reflect.TypeOf(spec))
	}
	for name := range itemKeys {
		assert.Contains(t, lists, name)
	}
}
