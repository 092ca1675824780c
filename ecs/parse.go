package ecs

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/document"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/errs"
)

// parse reads a file that holds one spec.
func parse[Spec any](data []byte, what string) (spec Spec, _ error) {
	root, err := datafile.Parse(data)
	switch {
	case err != nil:
	case root.Is(datafile.List):
		err = errs.Invalid("",
			"line %d: the file is a bare list; it must be one %s, and containers go under its key containerDefinitions", root.Line, what)
	default:
		spec, err = datafile.Decode[Spec](root)
	}
	return spec, errs.About("ecs "+what+" file", err)
}

func dialect() datafile.Dialect {
	return datafile.Dialect{
		Intrinsics: true,
		Aliases: map[reflect.Type]map[string]string{
			reflect.TypeFor[TaskDefinitionSpec](): {"containerDefinitions": "Containers", "launch_type": "RequiresCompatibilities"},
			reflect.TypeFor[ServiceSpec](): {
				"serviceName": "Name", "service": "Name", "clusterArn": "Cluster", "roleArn": "Role",
				"PlacementStrategies": "PlacementStrategy",
			},
			reflect.TypeFor[types.ProxyConfiguration](): {"ProxyConfigurationProperties": "Properties"},
		},
		Unions: map[reflect.Type]map[string]reflect.Type{
			reflect.TypeFor[types.SharingStrategy](): {
				"nvidiaMps": reflect.TypeFor[types.SharingStrategyMemberNvidiaMps](),
			},
			reflect.TypeFor[types.ServiceConnectContainerConfiguration](): {
				"logLevel": reflect.TypeFor[types.ServiceConnectContainerConfigurationMemberLogLevel](),
			},
		},
		Documents: map[reflect.Type]func(any) any{
			reflect.TypeFor[document.Interface](): func(value any) any { return document.NewLazyDocument(value) },
		},
	}
}

// unwrap returns the resource inside a response. The wrapper's other entries move in beside the
// resource's own, so that they are read or refused with them.
func unwrap(d *datafile.Decoder, wrapper, entry, resource *datafile.Node) *datafile.Node {
	if len(resource.Children) == 0 {
		d.Faultf(entry, entry.Key, "there is nothing in it")
	}
	wrapper.Drop("ResponseMetadata")
	for _, other := range wrapper.Children {
		if other != entry {
			resource.Children = append(resource.Children, other)
		}
	}
	return resource
}

// dropState accepts a playbook's "state: present".
func dropState(d *datafile.Decoder, root *datafile.Node, remover string) {
	if state := root.Get("state"); state != nil && state.Value() != "present" {
		d.Faultf(state, state.Key, "only present can be read from a file; to remove, call %s", remover)
	}
	root.Drop("state")
}

// rewriteTags turns the API's list of tags into the mapping that playbooks and specs have.
// In a response, those that AWS owns are left out, since nobody can set them.
func rewriteTags(d *datafile.Decoder, root *datafile.Node, response bool) {
	tags := root.Get("tags")
	if !tags.Is(datafile.List) {
		return
	}
	items := tags.Children
	tags.Kind, tags.Children = datafile.Mapping, nil
	if len(items) == 0 {
		tags.Kind = datafile.Null
	}
	seen := map[string]bool{}
	for _, item := range items {
		key, value := item.Get("key"), item.Get("value")
		stray := slices.ContainsFunc(item.Children, func(n *datafile.Node) bool {
			return n != key && n != value && !n.Is(datafile.Null)
		})
		switch {
		case !key.Is(datafile.Scalar) || stray:
			d.Faultf(item, tags.Key, "each item must have a key, a value and nothing else")
		case seen[key.Text]:
			d.Faultf(item, tags.Key, "the tag %q is repeated", cmp.Or(key.Template, key.Text))
		case key.Template != "" && value != nil && !value.Is(datafile.Scalar): // the decoder's path would show the variable's value
			d.Faultf(item, tags.Key, "the tag %q must have a single value", key.Template)
		case !response || !reservedTag(key.Text):
			seen[key.Text] = true
			if value == nil {
				value = &datafile.Node{Kind: datafile.Scalar, Line: item.Line}
			}
			value.Key = key.Text
			tags.Children = append(tags.Children, value)
		}
	}
}
