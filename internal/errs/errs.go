// Package errs builds the errors that the module returns. Each matches a sentinel of package ensure,
// names its resource, and is safe to print.
package errs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ensure/ensure"
)

// Invalid returns an *ensure.InvalidError with one problem. The field may be empty, and the format may
// wrap a cause with %w.
func Invalid(field, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &causedError{&ensure.InvalidError{Problems: []ensure.Problem{{Field: field, Message: cause.Error()}}}, cause}
}

// NotFound returns an *ensure.NotFoundError. The advice may wrap a cause with %w.
func NotFound(kind, name, advice string, args ...any) error {
	cause := fmt.Errorf(advice, args...)
	return &causedError{&ensure.NotFoundError{Kind: kind, Name: name, Advice: cause.Error()}, cause}
}

// Immutable returns an error that matches ensure.ErrImmutable.
func Immutable(format string, args ...any) error { return sentinel(ensure.ErrImmutable, format, args) }

// Refused returns an error that matches ensure.ErrRefused.
func Refused(format string, args ...any) error { return sentinel(ensure.ErrRefused, format, args) }

// Conflict returns an error that matches ensure.ErrConflict.
func Conflict(format string, args ...any) error { return sentinel(ensure.ErrConflict, format, args) }

func sentinel(kind error, format string, args []any) error {
	return fmt.Errorf("%w: %w", kind, fmt.Errorf(format, args...))
}

// About puts a resource's name before err, and escapes the control characters that came from users or
// servers. It returns nil for nil.
func About(resource string, err error) error {
	if err == nil {
		return nil
	}
	return Reword(err, Printable(resource+": "+err.Error()))
}

// Printable spells control characters as Go does, so that text stays on one line and cannot drive a terminal.
func Printable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

// Join is errors.Join on one line, with each text only once, and only the first 25 texts.
func Join(errs ...error) error {
	const most = 25
	var texts []string
	for _, err := range errs {
		if err != nil && !slices.Contains(texts, err.Error()) {
			texts = append(texts, err.Error())
		}
	}
	switch more := len(texts) - most; {
	case len(texts) == 0:
		return nil
	case more > 0:
		texts = append(texts[:most], "and "+strconv.Itoa(more)+" more")
	}
	return Reword(errors.Join(errs...), strings.Join(texts, "; "))
}

// List joins the first texts with commas, and counts those past most, so that a message stays short.
func List(most int, texts []string) string {
	if more := len(texts) - most; more > 0 {
		return fmt.Sprintf("%s, and %d more", strings.Join(texts[:most], ", "), more)
	}
	return strings.Join(texts, ", ")
}

// OnlyMissing returns the prerequisites that err names, or nil if err is about anything else as well.
func OnlyMissing(err error) (missing []*ensure.NotFoundError) {
	switch err := err.(type) { //nolint:errorlint // this function is the one that unwraps
	case *ensure.NotFoundError:
		return []*ensure.NotFoundError{err}
	case *causedError:
		return OnlyMissing(err.error)
	case interface{ Unwrap() error }:
		return OnlyMissing(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			more := OnlyMissing(part)
			if more == nil {
				return nil
			}
			missing = append(missing, more...)
		}
	}
	return missing
}

// causedError gives a cause to a typed error of package ensure, which has no field for it.
type causedError struct {
	error
	cause error
}

func (e *causedError) Unwrap() []error { return []error{e.error, e.cause} }

// Reword returns an error that wraps err but reads as text.
func Reword(err error, text string) error { return &rewordedError{text, err} }

type rewordedError struct {
	text  string
	cause error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.cause }
