package waitfor

import "context"

// abandonable runs work that cannot be interrupted. When the context ends first, it returns the
// context's error, and the work finishes on its own.
func abandonable[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work()
		done <- outcome{value, err}
	}()
	select {
	case finished := <-done:
		return finished.value, finished.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
