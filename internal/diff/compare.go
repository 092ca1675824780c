package diff

import (
	"reflect"
	"slices"
	"strings"

	"github.com/ensure/ensure"
)

// Result is the outcome of a comparison.
type Result struct {
	Changes  []ensure.Change
	Warnings []string
}

// Compare returns the changes that turn the struct live into want.
func Compare[T any](rules Rules, live, want T) Result {
	s := newSchema(rules)
	var w walker
	w.join(place{}, s.members(reflect.ValueOf(live)), s.members(reflect.ValueOf(want)))
	return w.Result
}

// Creation returns the changes that create the struct want: one change for each value that it sets.
func Creation[T any](rules Rules, want T) []ensure.Change {
	var w walker
	members := newSchema(rules).members(reflect.ValueOf(want))
	for i := range members {
		w.added(place{}.of(&members[i]), &members[i])
	}
	return w.Changes
}

// Secrets returns the text of each field of the struct value that the rules mark as Sensitive.
func Secrets[T any](rules Rules, value T) []string {
	var secrets []string
	var collect func(nodes []node, sensitive bool)
	collect = func(nodes []node, sensitive bool) {
		for _, n := range nodes {
			hidden := sensitive || n.field.Sensitive
			switch {
			case !n.leaf || !hidden || n.field.Key:
				collect(n.children, hidden)
			case n.field.Text != nil: // a JSON document, from which a server could quote any single string
				secrets = append(secrets, strings.Split(n.text, `"`)...)
			default:
				secrets = append(secrets, n.text)
			}
		}
	}
	collect(newSchema(rules).members(reflect.ValueOf(value)), false)
	return secrets
}

// Paths returns the path of each change.
func Paths(changes []ensure.Change) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// place is a node's path. Siblings reuse one path buffer, so that no text is built for
// the many fields that are equal.
type place struct {
	path      []byte
	sensitive bool
}

func (p place) of(n *node) place {
	const room = 256
	if p.path == nil {
		p.path = make([]byte, 0, room)
	}
	switch {
	case n.item:
		p.path = append(append(append(p.path, '['), n.label...), ']')
	case len(p.path) > 0 && n.label != "":
		p.path = append(append(p.path, '.'), n.label...)
	default:
		p.path = append(p.path, n.label...)
	}
	p.sensitive = p.sensitive || n.field.Sensitive
	return p
}

type walker struct{ Result }

// join compares two sorted lists of siblings, pairing them by label.
func (w *walker) join(parent place, live, want []node) {
	for len(live) > 0 || len(want) > 0 {
		switch {
		case len(want) == 0 || len(live) > 0 && live[0].label < want[0].label:
			w.removed(parent.of(&live[0]), &live[0])
			live = live[1:]
		case len(live) == 0 || want[0].label < live[0].label:
			if !want[0].blank {
				w.added(parent.of(&want[0]), &want[0])
			}
			want = want[1:]
		default:
			l, r := countSameLabel(live), countSameLabel(want)
			if at := parent.of(&want[0]); l == 1 && r == 1 {
				w.compare(at, &live[0], &want[0])
			} else {
				w.joinSameLabel(at, live[:l], want[:r])
			}
			live, want = live[l:], want[r:]
		}
	}
}

// countSameLabel returns how many leading nodes have the label of the first node.
func countSameLabel(nodes []node) int {
	count := 1
	for count < len(nodes) && nodes[count].label == nodes[0].label {
		count++
	}
	return count
}

// joinSameLabel compares items that share a name, as two host ports for one container port do.
// Items that are equal are paired first.
func (w *walker) joinSameLabel(at place, live, want []node) {
	var changed []*node
	live = slices.Clone(live)
	for i := range want {
		partner := slices.IndexFunc(live, func(was node) bool {
			var trial walker
			trial.compare(at, &was, &want[i])
			return len(trial.Changes) == 0
		})
		if partner < 0 {
			changed = append(changed, &want[i])
			continue
		}
		w.compare(at, &live[partner], &want[i]) // for its warnings
		live = slices.Delete(live, partner, partner+1)
	}
	for i, item := range changed {
		if i < len(live) {
			w.compare(at, &live[i], item)
		} else {
			w.added(at, item)
		}
	}
	for i := len(changed); i < len(live); i++ {
		w.record(at, ensure.Removed, live[i].summary(), "")
	}
}

func (w *walker) compare(at place, live, want *node) {
	switch same := want.field.Same; {
	case !live.leaf || !want.leaf:
		w.join(at, live.children, want.children)
	case live.text != want.text && (same == nil || !same(live.text, want.text)):
		w.record(at, ensure.Updated, live.text, want.text)
	}
}

func (w *walker) added(at place, n *node) {
	if n.leaf {
		if n.explicit {
			w.record(at, ensure.Created, "", n.text)
		}
		return
	}
	recorded := len(w.Changes)
	for i := range n.children {
		// An item's key is already in its path.
		if child := &n.children[i]; !n.item || !child.field.Key {
			w.added(at.of(child), child)
		}
	}
	if len(w.Changes) == recorded && (n.item || n.field.Significant) {
		w.record(at, ensure.Created, "", "")
	}
}

func (w *walker) removed(at place, n *node) {
	switch {
	case n.blank:
	case !n.item && !n.field.known:
		w.Warnings = append(w.Warnings, string(at.path)+
			" is set on the server but not in the spec, and is too new for this library to know its default; set it in the spec to manage it")
	case n.leaf || n.item || n.field.Significant:
		text := n.text
		if i := slices.IndexFunc(n.children, func(child node) bool { return child.field.Inline }); i >= 0 {
			text = n.children[i].text
		}
		w.record(at, ensure.Removed, text, "")
	default:
		w.join(at, n.children, nil)
	}
}

func (w *walker) record(at place, action ensure.Action, before, after string) {
	change := ensure.Change{Path: string(at.path), Action: action, Sensitive: at.sensitive}
	if !at.sensitive {
		change.Before, change.After = before, after
	}
	w.Changes = append(w.Changes, change)
}
