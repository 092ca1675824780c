package waitfor

import (
	"context"
	"strconv"
	"time"

	"github.com/ensure/ensure/internal/errs"
)

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It makes no connection and does not resolve the host. A port that is given as the name
// of a service is checked against this machine's list of services.
func (c PortOpen) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It makes no connection and does not resolve the host. A port that is given as the name
// of a service is checked against this machine's list of services.
func (c PortClosed) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not access the path.
func (c PathExists) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not access the path.
func (c PathAbsent) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not access the file, so only a poll finds that Path is not a regular file.
func (c FileMatches) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It sends no request, so only a poll finds that the transport of Client does not
// support the URL's scheme.
func (c HTTP) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not call Counter. Unlike Until, it does not resolve the names in Host and
// ExcludeHosts, so it accepts a name that does not exist.
func (c Drained) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not call Check.
func (c Probe) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It runs nothing, so only a poll finds that the program does not exist.
func (c Command) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] if PID cannot be a process's ID. It does not look for the process.
func (c ProcessExited) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not read Output.
func (c OutputMatches) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] with the problems that [Until] would find before its first
// poll, or nil. It does not resolve the name.
func (c Resolves) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] if the function is nil. It does not call the function.
func (f Func) Validate() error { return validate(f) }

// Validate returns an [ensure.InvalidError] if the list is empty or any of its conditions is invalid.
// A problem's field begins with the index of its condition, as in "[1].address".
func (c All) Validate() error { return validate(c) }

// Validate returns an [ensure.InvalidError] if the list is empty or any of its conditions is invalid.
// A problem's field begins with the index of its condition, as in "[1].address".
func (c Any) Validate() error { return validate(c) }

// validate prepares a wait and never polls, so that Validate and Until share every rule.
func validate(condition Condition) error {
	w := wait{validateOnly: true}
	defer w.close()
	w.prepare(context.Background(), "", condition)
	return w.problems.Err()
}

// addProblem records a problem with a field of the condition that is being prepared.
func (w *wait) addProblem(field, format string, args ...any) {
	w.problems.Add(fieldPath(w.path, field), format, args...)
}

func (w *wait) checkNotNegative(field string, d time.Duration) {
	if d < 0 {
		w.addProblem(field, "cannot be negative")
	}
}

// fieldPath joins two parts of a path, either of which may be empty.
func fieldPath(parent, field string) string {
	if parent == "" || field == "" {
		return parent + field
	}
	return parent + "." + field
}

func itemPath(list string, index int) string { return list + "[" + strconv.Itoa(index) + "]" }

// invalidAt returns the problems of err, with the path of their condition before each field.
func invalidAt(path string, err error) error {
	var problems errs.Problems
	problems.Include(path, err)
	return problems.Err()
}
