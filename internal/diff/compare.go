package diff

import (
	"reflect"
	"slices"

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

// Creation returns the changes that make the struct want from nothing: each value that it sets.
func Creation[T any](rules Rules, want T) []ensure.Change {
	var w walker
	members := newSchema(rules).members(reflect.ValueOf(want))
	for i := range members {
		w.added(place{}.of(&members[i]), &members[i])
	}
	return w.Changes
}

// Paths returns the path of each change.
func Paths(changes []ensure.Change) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// place is where a node stands. Siblings reuse one path buffer, so that no text is built for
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
			w.compare(parent.of(&want[0]), &live[0], &want[0])
			live, want = live[1:], want[1:]
		}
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
		if n.given {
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
			" is set on the server but not in the spec, and is too new to tell from a default; set it to manage it")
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
