// Package fault builds the errors that the module returns: each matches a sentinel of package
// ensure, names its resource, and is safe to print.
package fault

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// New returns an error that matches kind. The format may wrap a cause with %w.
func New(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %w", kind, fmt.Errorf(format, args...))
}

// List collects faults so that they are reported together. The zero value is empty.
type List struct {
	faults []string
	more   int
}

// maxListed keeps the error readable when generated input is wrong throughout.
const maxListed = 25

// Addf records a fault.
func (l *List) Addf(format string, args ...any) {
	if l.Full() {
		l.more++
		return
	}
	l.faults = append(l.faults, fmt.Sprintf(format, args...))
}

// Duration records a duration that is negative, or is a number that was meant as seconds.
func (l *List) Duration(field string, d time.Duration) {
	if d != 0 && d < time.Millisecond {
		l.Addf("%s %s must be a millisecond or more; write it with a unit, as in 5*time.Second", field, d)
	}
}

// Full reports whether further faults will only be counted.
func (l *List) Full() bool { return len(l.faults) == maxListed }

// Err returns one error that matches kind and lists the faults, or nil if there are none.
func (l *List) Err(kind error) error {
	if len(l.faults) == 0 {
		return nil
	}
	text := strings.Join(l.faults, "; ")
	if l.more > 0 {
		text += fmt.Sprintf("; and %d more", l.more)
	}
	return New(kind, "%s", text)
}

// In says which resource err is about, and escapes any control characters that came from
// users or servers. It returns nil for nil.
func In(resource string, err error) error {
	if err == nil {
		return nil
	}
	var text strings.Builder
	for _, r := range resource + ": " + err.Error() {
		if strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return Reword(err, text.String())
}

// minSecret is the length below which a value is too likely to be part of an ordinary word.
const minSecret = 6

var (
	word         = regexp.MustCompile(`[\pL\pN]+`)
	ordinaryWord = regexp.MustCompile(`^\pL\p{Ll}*$`)
	quotation    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B'[^']*'`)
)

// Redact hides the secrets that a server has quoted in err: whole, as part of the request's JSON, or a
// word at a time, as a parser quotes the part that it stumbled on. An ordinary word, such as "postgres"
// in a URL, is hidden only between quotation marks, or it would garble the server's own sentences.
func Redact(err error, secrets []string) error {
	var hidden []string
	words := map[string]bool{}
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			hidden = append(hidden, secret, inJSON(secret, true), inJSON(secret, false))
		}
		for _, part := range word.FindAllString(secret, -1) {
			words[part] = len(part) >= minSecret
		}
	}
	// Longest first, so that a secret that begins with another is hidden whole.
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range hidden {
		pairs = append(pairs, text, withheld)
	}
	text := strings.NewReplacer(pairs...).Replace(err.Error())
	delete(words, strings.Trim(withheld, "()"))
	hideWords := func(text string, quoted bool) string {
		return word.ReplaceAllStringFunc(text, func(part string) string {
			if words[part] && (quoted || !ordinaryWord.MatchString(part)) {
				return withheld
			}
			return part
		})
	}
	text = quotation.ReplaceAllStringFunc(text, func(quote string) string { return hideWords(quote, true) })
	return Reword(err, hideWords(text, false))
}

const withheld = "(sensitive)"

// inJSON returns text as it stands between the quotes of a JSON string.
func inJSON(text string, escapeHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String()[1:], "\"\n")
}

// Reword returns an error that wraps err but reads as text.
func Reword(err error, text string) error { return &reworded{text, err} }

type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }
