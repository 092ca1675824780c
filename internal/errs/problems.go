package errs

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ensure/ensure"
)

// Problems collects what is wrong with a spec, so that all of it is reported together. The zero value is empty.
type Problems []ensure.Problem

// Add records a problem. The field is a path as in a diff, such as "containers[web].image", and may be empty.
// A message that tells the user to set another field gives that field's Go name, such as "set Force".
func (p *Problems) Add(field, format string, args ...any) {
	*p = append(*p, ensure.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Include records the problems that validating a part of the spec found. The path is that of the part, or
// empty for the whole spec. err may be nil, or any error.
func (p *Problems) Include(path string, err error) {
	invalid, ok := errors.AsType[*ensure.InvalidError](err)
	switch {
	case ok && len(invalid.Problems) > 0:
		for _, problem := range invalid.Problems {
			separator := "."
			if strings.HasPrefix(problem.Field, "[") { // the part is a list, such as waitfor.All
				separator = ""
			}
			p.Add(strings.Trim(path+separator+problem.Field, "."), "%s", problem.Message)
		}
	case err != nil:
		p.Add(path, "%v", err)
	}
}

// Duration records a duration that is negative, or is a number that was meant as seconds.
func (p *Problems) Duration(field string, d time.Duration) {
	if d != 0 && d < time.Millisecond {
		p.Add(field, "%s must be a millisecond or more; write it with a unit, as in 5*time.Second", d)
	}
}

// Err returns an *ensure.InvalidError, or nil if there are no problems.
func (p *Problems) Err() error {
	if len(*p) == 0 {
		return nil
	}
	return &ensure.InvalidError{Problems: *p}
}

// ErrAs is Err for problems that the live state causes. kind is Immutable or Refused.
func (p *Problems) ErrAs(kind func(format string, args ...any) error) error {
	if len(*p) == 0 {
		return nil
	}
	return kind("%s", strings.TrimPrefix(p.Err().Error(), ensure.ErrInvalid.Error()+": "))
}
