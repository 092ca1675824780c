package datafile

import (
	"fmt"
	"regexp"
	"strings"
)

// reference matches the escape $${, a variable with its operator and default, or else a stray ${. A default has
// no braces, since it would be unclear which one ends it.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(?:(:?-)([^{}]*))?\})?`)

const escapeAdvice = "write $${ for a literal ${"

// expander replaces variables in a parsed tree, so that a variable's value is never read as syntax.
type expander struct {
	Syntax
	decoder  *Decoder
	known    map[string]variable
	reported map[string]bool
	bytes    int // of the keys and scalars so far, with their variables replaced
}

type variable struct {
	value string
	set   bool
}

// expand records problems in the decoder. It returns an error only for the size limit.
func (x *expander) expand(n *Node) error {
	if strings.Contains(strings.ReplaceAll(n.Key, "$${", " "), "${") {
		x.report(n, n.Line, "", "a key cannot hold a variable; "+escapeAdvice)
	}
	n.Key = strings.ReplaceAll(n.Key, "$${", "${")
	x.bytes += len(n.Key)
	if err := x.expandText(n); err != nil {
		return err
	}
	for _, child := range n.Children {
		if err := x.expand(child); err != nil {
			return err
		}
	}
	return nil
}

func (x *expander) expandText(n *Node) error {
	var text strings.Builder
	typed, rest, line := n.Text, n.Text, max(n.Line, n.blockLine)
	for rest != "" {
		before, value, end := rest, "", len(rest)
		if strings.Contains(rest, "${") {
			at := reference.FindStringIndex(rest)
			before, end = rest[:at[0]], at[1]
			value = x.resolve(n, line+n.linesIn(before), rest[at[0]:end])
		}
		if x.bytes += len(before) + len(value); x.bytes > x.mib()<<20 {
			return errorAt(line, "the file exceeds the limit of %d MiB, counting what variables expand to%s", x.mib(), x.LimitAdvice)
		}
		text.WriteString(before)
		text.WriteString(value)
		line, rest = line+n.linesIn(rest[:end]), rest[end:]
	}
	if n.Text = text.String(); n.Text != typed {
		n.Template, n.Bare = typed, false
	}
	return nil
}

// linesIn returns how many lines of the file a part of the node's text passes, where that is known.
func (n *Node) linesIn(part string) int {
	if n.blockLine == 0 {
		return 0
	}
	return strings.Count(part, "\n")
}

// resolve returns the text that a match of reference stands for.
func (x *expander) resolve(n *Node, line int, match string) string {
	switch match {
	case "$${":
		return "${"
	case "${":
		x.report(n, line, "", "${ must start ${NAME}, ${NAME:-default} or ${NAME-default}, with no braces in the default; "+escapeAdvice)
		return match
	}
	parts := reference.FindStringSubmatch(match)
	name, operator, fallback := parts[1], parts[2], parts[3]
	v, known := x.known[name]
	if !known {
		v.value, v.set = x.Variables(name)
		x.known[name] = v
	}
	switch {
	case v.set && (v.value != "" || operator != ":-"):
		return v.value
	case operator != "":
		return fallback
	default:
		x.report(n, line, name, fmt.Sprintf("the variable %.64s is not set; set it, give it a default, or %s", name, escapeAdvice))
		return match
	}
}

// report records a problem once for each variable, or else once for each line. Otherwise one variable that every
// service of a file uses would fill the list of problems, and hide the other variables.
func (x *expander) report(n *Node, line int, name, message string) {
	n.unresolved = true
	if name == "" {
		name = fmt.Sprint(line, message)
	}
	if !x.reported[name] {
		x.reported[name] = true
		x.decoder.addProblem(&Node{Line: line}, "", "%s", message)
	}
}
