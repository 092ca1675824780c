package errs

import (
	"fmt"
	"runtime"
	"strings"
)

// Recovered returns the error for the value of a panic. Call it from the deferred function that recovered.
// It names the function that panicked, and not the whole stack, since an error can end up in a pull request.
func Recovered(value any) error {
	var stack [32]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack[:])])
	for unwinding, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if unwinding && !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Errorf("panic: %v (in %s, line %d)", value, frame.Function, frame.Line)
		}
		unwinding = unwinding || frame.Function == "runtime.gopanic"
	}
	return fmt.Errorf("panic: %v", value)
}
