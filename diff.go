package ensure

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Diff renders the report for people: a line for the resource, then one for each change and
// each warning. The marks are + created, ~ updated, - removed, = unchanged and ! warning.
// Control characters are escaped, so no value can forge a line or drive a terminal.
//
// The layout may be refined; programs should read the report's fields.
func (r Report) Diff() string {
	head := r.Action.mark() + " " + r.Resource
	if r.DryRun {
		head += " (dry run)"
	}
	lines := []string{head}
	for _, change := range r.Changes {
		lines = append(lines, "    "+change.line())
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "    ! "+warning)
	}

	var text strings.Builder
	for _, line := range lines {
		text.WriteString(escaped(line) + "\n")
	}
	return text.String()
}

func (a Action) mark() string {
	switch a {
	case Created:
		return "+"
	case Updated:
		return "~"
	case Removed:
		return "-"
	default:
		return "="
	}
}

func (c Change) line() string {
	if c.Action == "" {
		c.Action = Updated
	}
	head := c.Action.mark() + " " + c.Path
	switch {
	case c.Sensitive:
		return head + ": " + redacted
	case c.Action == Updated:
		return head + ": " + literal(c.Before) + " -> " + literal(c.After)
	case c.After != "":
		return head + ": " + literal(c.After)
	case c.Before != "":
		return head + ": " + literal(c.Before)
	default:
		return head
	}
}

// literal quotes a value unless it reads as a number, a boolean or a list.
func literal(value string) string {
	if json.Valid([]byte(value)) && value[0] != '"' && value == strings.TrimSpace(value) {
		return value
	}
	return strconv.Quote(value)
}

// escaped spells control characters as Go does, so that text from users and servers stays on one line.
func escaped(line string) string {
	var text strings.Builder
	for _, r := range line {
		if strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return text.String()
}
