package datafile

import (
	"fmt"

	"github.com/ensure/ensure/internal/errs"
)

const (
	// maxProblems bounds the time and memory spent on a generated file that is wrong throughout.
	// Further problems are only counted.
	maxProblems = 100
	// shownProblems is how many problems the text of an ensure.InvalidError lists.
	shownProblems = 25
)

// Faultf records a problem that a Form found in Rewrite. Decode reports it with the other problems.
// The path is relative to the Form's struct.
func (d *Decoder) Faultf(n *Node, path, format string, args ...any) {
	d.addProblem(n, join(d.formPath, path), format, args...)
}

func (d *Decoder) addProblem(n *Node, path, format string, args ...any) {
	if n.unresolved {
		return
	}
	if len(d.problems) == maxProblems {
		d.dropped++
		return
	}
	d.problems.Add(path, "line %d: %s", n.Line, fmt.Sprintf(format, args...))
}

// badValue records what is wrong with a scalar. The verb formats the scalar's text, unless that came from a
// variable.
func (d *Decoder) badValue(n *Node, path, verb, complaint string) {
	if n.Template != "" {
		d.addProblem(n, path, "the value of %.40q %s", n.Template, complaint)
	} else {
		d.addProblem(n, path, verb+" %s", n.Text, complaint)
	}
}

// err returns an *ensure.InvalidError, or nil if there are no problems. If some problems were only
// counted, a last problem says how many, and the error's text includes them in its count.
func (d *Decoder) err() error {
	if d.dropped == 0 {
		return d.problems.Err()
	}
	shown := d.problems[:shownProblems]
	text := fmt.Sprintf("%v; and %d more", shown.Err(), maxProblems-shownProblems+d.dropped)
	d.problems.Add("", "and %d more", d.dropped)
	return errs.Reword(d.problems.Err(), text)
}

// errorAt returns the error for a file that cannot be parsed, and so has no fields to name.
func errorAt(line int, format string, args ...any) error {
	return errs.Invalid("", "line %d: %s", line, fmt.Sprintf(format, args...))
}
