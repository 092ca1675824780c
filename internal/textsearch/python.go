package textsearch

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
)

// pythonisms lists the features of Python's re that Go's syntax lacks. errorExpr matches the part of the
// pattern that Go's syntax error quotes.
var pythonisms = []struct {
	errorExpr *regexp.Regexp
	hint      string
}{
	{regexp.MustCompile(`^\(\?<?[=!]`), "Go has no lookahead or lookbehind; match the text around it, and capture the part that you need"},
	{regexp.MustCompile(`^(\\[1-9]|\(\?P$)`), "Go has no backreferences; capture both parts and compare them"},
	{regexp.MustCompile(`^\\Z`), `write \z for Python's \Z`},
	{regexp.MustCompile(`^(\(\?>|([*+?]|\{.*\})\+$)`), "Go has no possessive or atomic forms, and needs none; use the plain form"},
	{regexp.MustCompile(`^\(\?#`), "Go has no comments in patterns; remove the comment"},
	{regexp.MustCompile(`^\(\?[a-zL]+$`), "Go's only flags are i, m, s and U"},
	{regexp.MustCompile(`^\\b$`), `write \x08 for a backspace in a class`},
	{regexp.MustCompile(`^\{.*\d{4}`), "a count can be at most 1000"},
}

// bareMaximum finds {,n} outside escapes, quoted text and classes, which the first parts skip.
var bareMaximum = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|(\{,\d+\})`)

// explain adds a hint to a syntax error, and refuses a pattern that Go accepts with another meaning than Python's.
func explain(expr string, err error) error {
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		for _, known := range pythonisms {
			if known.errorExpr.MatchString(syntaxErr.Expr) {
				return fmt.Errorf("%w (%s)", err, known.hint)
			}
		}
	}
	if err != nil {
		return err
	}
	for _, found := range bareMaximum.FindAllStringSubmatch(expr, -1) {
		if count := found[1]; count != "" {
			return fmt.Errorf(`%s repeats in Python but is plain text in Go (write {0%s to repeat, or \%s for the text)`, count, count[1:], count)
		}
	}
	return nil
}
