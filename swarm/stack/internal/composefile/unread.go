package composefile

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/schema"

	"github.com/ensure/ensure/internal/datafile"
)

func isExtension(key string) bool { return strings.HasPrefix(key, "x-") }

// ReportUnread goes through the keys that nothing has read. A key of the Compose specification
// is a warning, and any other key is a problem.
func (v *Value) ReportUnread() { v.reportUnread(nil) }

// anyItem stands for an item of a list in a path of keys.
const anyItem = "[]"

func (v *Value) reportUnread(path []string) {
	for _, child := range v.children {
		switch r := v.file.reader; {
		case v.IsList():
			child.reportUnread(append(path, anyItem))
		case child.read:
			child.reportUnread(append(path, child.Key))
		case isExtension(child.Key), len(r.problems) == maxProblems:
		default:
			child.reportKey(r.knownKeys(path))
		}
	}
}

func (v *Value) reportKey(known []string) {
	switch {
	case slices.Contains(known, v.Key), v.Key == "cgroupns_mode": // only the docker command's schema has cgroupns_mode
		if !v.IsNull() {
			v.Warnf("has no effect in a Swarm stack, and is ignored")
		}
	case len(known) == 0:
		v.Failf("unknown key")
	default:
		v.Failf("unknown key; the nearest known key is %q", datafile.Nearest(v.Key, known))
	}
}

// schemaNode is the part of JSON Schema that says which keys a mapping may have.
type schemaNode struct {
	Ref                           string                `json:"$ref"`
	Defs                          map[string]schemaNode `json:"$defs"`
	Properties, PatternProperties map[string]schemaNode
	Items                         *schemaNode
	OneOf, AnyOf, AllOf           []schemaNode
}

// knownKeys returns the keys that the specification allows at a path, sorted.
func (r *Reader) knownKeys(path []string) []string {
	if r.schema.Properties == nil {
		_ = json.Unmarshal([]byte(schema.Schema), &r.schema) // a test checks that the embedded schema reads
	}
	nodes := r.alternatives(r.schema)
	for _, key := range path {
		var next []schemaNode
		for _, node := range nodes {
			if property, ok := node.Properties[key]; ok {
				next = append(next, r.alternatives(property)...)
			} else if key == anyItem && node.Items != nil {
				next = append(next, r.alternatives(*node.Items)...)
			}
			for _, named := range node.PatternProperties {
				next = append(next, r.alternatives(named)...)
			}
		}
		nodes = next
	}
	var known []string
	for _, node := range nodes {
		known = slices.AppendSeq(known, maps.Keys(node.Properties))
	}
	slices.Sort(known)
	return known
}

// alternatives returns a node with every node that it refers to or is made of.
func (r *Reader) alternatives(node schemaNode) []schemaNode {
	all, parts := []schemaNode{node}, slices.Concat(node.OneOf, node.AnyOf, node.AllOf)
	if name, ok := strings.CutPrefix(node.Ref, "#/$defs/"); ok {
		parts = append(parts, r.schema.Defs[name])
	}
	for _, part := range parts {
		all = append(all, r.alternatives(part)...)
	}
	return all
}
