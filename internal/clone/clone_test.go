package clone_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure/internal/clone"
)

type spec struct {
	Count   *int
	Lists   map[string][]string
	Member  any
	Cleared []string
}

func sample() spec {
	return spec{Count: new(0), Lists: map[string][]string{"a": {"x"}}, Member: &spec{Count: new(1)}, Cleared: []string{}}
}

func TestDeepSharesNothing(t *testing.T) {
	original := sample()
	twin := clone.Deep(original)
	assert.Equal(t, original, twin)
	*twin.Count, twin.Lists["a"][0], *twin.Member.(*spec).Count = 9, "y", 9
	assert.Equal(t, sample(), original)
}

func TestWithoutEmptyKeepsZeroValues(t *testing.T) {
	want := sample()
	want.Cleared = nil
	assert.Equal(t, want, clone.WithoutEmpty(sample()))
}
