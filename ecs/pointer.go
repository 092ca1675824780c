package ecs

// optional returns a pointer to value, or nil for its zero.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// deref returns what p points to, or zero for nil.
func deref[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}

// narrow converts a number whose range has been validated.
func narrow(p *int) *int32 {
	if p == nil {
		return nil
	}
	return new(int32(*p)) //nolint:gosec // validated
}
