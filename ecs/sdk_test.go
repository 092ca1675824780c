package ecs_test

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/document"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/testbed/property"
	"github.com/ensure/ensure/specfile"
)

// These tests fail when an upgrade of the SDK brings a field that has not been thought about.

// implementations gives a value for each interface in the SDK's inputs.
var implementations = map[reflect.Type]func() any{
	reflect.TypeFor[types.SharingStrategy]():                      func() any { return &types.SharingStrategyMemberNvidiaMps{} },
	reflect.TypeFor[types.ServiceConnectContainerConfiguration](): func() any { return &types.ServiceConnectContainerConfigurationMemberLogLevel{} },
	reflect.TypeFor[document.Interface]():                         func() any { return document.NewLazyDocument("1") },
}

// full returns a T in which everything is set.
func full[T any]() *T {
	value := new(T)
	property.Populate(reflect.ValueOf(value).Elem(), implementations)
	return value
}

func TestEveryInputFieldIsMappedOrExcluded(t *testing.T) {
	definition, service := full[ecs.TaskDefinitionSpec](), full[ecs.ServiceSpec]()
	settings := ecs.SettingsOf(service)
	for _, c := range []struct {
		input    any
		excluded map[string]string
	}{
		{*ecs.RegisterInputOf(definition, definition.Tags), nil},
		{*ecs.ClusterInputOf(full[ecs.ClusterSpec]()), nil},
		{*ecs.CreateInputOf(service, &settings), map[string]string{
			"ClientToken": "EnsureService makes a new one for each call",
		}},
		{settings, map[string]string{
			"Cluster":            "identifies the service, and is added when sending",
			"Service":            "identifies the service, and is added when sending",
			"ForceNewDeployment": "an act and not a state; it is added where ECS demands it",
		}},
	} {
		for field, value := range reflect.ValueOf(c.input).Fields() {
			if field.IsExported() {
				assert.Equal(t, c.excluded[field.Name] != "", value.IsZero(), "%T.%s must be mapped, or excluded with a reason", c.input, field.Name)
			}
		}
	}
}

func TestEveryFieldHasARule(t *testing.T) {
	var check func(rules diff.Rules, typ reflect.Type)
	check = func(rules diff.Rules, typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice:
			check(rules, typ.Elem())
		case reflect.Interface:
			check(rules, reflect.TypeOf(implementations[typ]()))
		case reflect.Struct:
			var names []string
			for field := range typ.Fields() {
				if field.IsExported() {
					names = append(names, field.Name)
					if !rules[typ][field.Name].Ignore {
						check(rules, field.Type)
					}
				}
			}
			assert.ElementsMatch(t, names, slices.Collect(maps.Keys(rules[typ])), "the rules of %s", typ)
		default:
		}
	}
	check(ecs.TaskDefinitionRules, reflect.TypeFor[types.TaskDefinition]())
	check(ecs.ServiceRules, reflect.TypeFor[awsecs.UpdateServiceInput]())
	check(ecs.ClusterRules, reflect.TypeFor[types.ClusterConfiguration]())
}

func TestEveryResponseFieldIsReadOrSkipped(t *testing.T) {
	described := func(typ reflect.Type, identity string) []byte {
		var file strings.Builder
		for field := range typ.Fields() {
			if field.Name == identity {
				file.WriteString(field.Name + ": arn\n")
			} else if field.IsExported() {
				file.WriteString(field.Name + ": null\n")
			}
		}
		return []byte(file.String())
	}
	_, definitionErr := ecs.ParseTaskDefinition(described(reflect.TypeFor[types.TaskDefinition](), "TaskDefinitionArn"))
	_, serviceErr := ecs.ParseService(described(reflect.TypeFor[types.Service](), "ServiceArn"))
	assert.NoError(t, errors.Join(definitionErr, serviceErr))
}

func TestCopyOfARevisionHasEveryField(t *testing.T) {
	original := ecs.DefinitionOf(full[ecs.TaskDefinitionSpec]())
	assert.Equal(t, original, ecs.DefinitionOf(new(ecs.SpecOf(original))))
}

func TestEveryFieldIsWrittenToAFileAndReadBack(t *testing.T) {
	type specs struct {
		Deploy  ecs.DeploySpec
		Cluster ecs.ClusterSpec
	}
	want := full[specs]()
	text, err := specfile.Marshal(want)
	require.NoError(t, err)
	parsed, err := specfile.Parse[*specs](text)
	require.NoError(t, err)
	again, err := specfile.Marshal(parsed)
	require.NoError(t, err)
	assert.Equal(t, string(text), string(again))
	assert.Equal(t, want.Deploy.TaskDefinition, parsed.Deploy.TaskDefinition)
	assert.Equal(t, want.Cluster, parsed.Cluster)
}
