package awsapi

import (
	"iter"

	"github.com/ensure/ensure/internal/ptr"
)

// Pages yields each page that is not empty, or one error. fetch gets a nil token for the first page.
// A nil list is ErrIncomplete, since a garbled response must not pass for an empty list.
func Pages[T any](fetch func(token *string) (items []T, next *string, err error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for token, more := (*string)(nil), true; more; {
			items, next, err := fetch(token)
			if err == nil && items == nil {
				err = ErrIncomplete
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if len(items) > 0 && !yield(items, nil) {
				return
			}
			token, more = next, ptr.Value(next) != "" && ptr.Value(next) != ptr.Value(token)
		}
	}
}
