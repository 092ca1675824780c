// Package datafile reads JSON and YAML files, in the encodings and styles that editors save, into typed
// structs. [Write] goes the other way.
//
// [Parse] turns either format into one tree that keeps each scalar as it was typed, and [Decode] fills a
// struct from the tree. Every error wraps an *ensure.InvalidError. A problem gives its line, unless it is
// about the whole file, and Decode's problems also give the field's path. No problem quotes a value that
// could be a secret.
package datafile

import (
	"slices"
	"strings"
)

// Kind is the shape of a Node.
type Kind int

// The kinds of Node.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

func (k Kind) String() string {
	return [...]string{"null", "a single value", "a list", "a mapping"}[k]
}

// Node is one value of a file.
type Node struct {
	Kind Kind
	Line int
	// Key is the node's key in its mapping, as it was typed.
	Key string
	// Text is a scalar's value. Bare means that it had no quotes, so it may be a number or a boolean.
	Text string
	Bare bool
	// Template is the scalar as it was typed, if replacing variables changed it. Text may then hold a secret, so
	// a problem must not quote Text.
	Template string
	// Omitted marks a null that is a missing value and not the word null, as when a stray comma cuts a value
	// in two.
	Omitted bool
	// Tag is empty, or one of Syntax.Tags.
	Tag string
	// Children are a list's items or a mapping's entries, in the file's order.
	Children []*Node

	// layer is 0 for a mapping's own entries. The entries that YAML merge keys add come after those, with a
	// higher layer for each merged mapping. An entry overrides the entries of higher layers that have the same
	// key in any spelling.
	layer int
	// blockLine is the line on which the text of a literal block (|) starts, and 0 for any other node.
	blockLine int
	// unresolved means that a problem with a variable was reported here. Further problems would follow from it.
	unresolved bool
}

// Get returns a mapping's entry for key in any of its spellings, or nil if that is absent or null.
// Like the other methods, it accepts a nil Node.
func (n *Node) Get(key string) *Node {
	if !n.Is(Mapping) {
		return nil
	}
	var null *Node
	for _, entry := range n.Children {
		switch {
		case fold(entry.Key) != fold(key), null.overrides(entry):
		case entry.Kind == Null:
			null = entry
		default:
			return entry
		}
	}
	return nil
}

func (n *Node) overrides(entry *Node) bool { return n != nil && n.layer < entry.layer }

// Drop removes a mapping's entries for the keys.
func (n *Node) Drop(keys ...string) {
	if n.Is(Mapping) {
		n.Children = slices.DeleteFunc(n.Children, func(entry *Node) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return fold(entry.Key) == fold(key) })
		})
	}
}

// Is reports whether n is not nil and has the kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Value returns a scalar's text, and "" for anything else.
func (n *Node) Value() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Items returns a list's items, and nil for anything else.
func (n *Node) Items() []*Node {
	if !n.Is(List) {
		return nil
	}
	return n.Children
}

// Bool reads a scalar in any spelling of JSON or of YAML 1.1, which Ansible playbooks use.
func (n *Node) Bool() (value, ok bool) {
	switch strings.ToLower(n.Value()) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	default:
		return false, false
	}
}

// fold makes networkMode, NetworkMode and network_mode one key.
func fold(key string) string {
	return strings.ToLower(strings.ReplaceAll(key, "_", ""))
}
