package digest_test

import (
	"bytes"
	"log/slog"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/digest"
)

type spec struct {
	Secret   ensure.Secret
	Pointer  *ensure.Secret
	Env      map[string]string
	List     []string
	Count    *int
	URL      *url.URL
	Anything any
	Data     []byte
	At       time.Time
	password string
	hidden   *url.URL
	inner    *spec
}

type (
	allow struct{}
	deny  struct{}
)

func specs() []spec {
	return []spec{
		{}, {Secret: ensure.NewSecret("a")}, {Secret: ensure.NewSecret("b")},
		{Pointer: new(ensure.NewSecret("a"))}, {Pointer: new(ensure.NewSecret("b"))},
		{Env: map[string]string{"A": "1", "B": "2", "C": "3"}}, {Env: map[string]string{"A": "2", "B": "1", "C": "3"}}, {Env: map[string]string{}},
		{List: []string{}}, {List: []string{"ab", "c"}}, {List: []string{"a", "bc"}}, {Count: new(0)}, {Count: new(1)},
		{URL: &url.URL{User: url.UserPassword("u", "a")}}, {URL: &url.URL{User: url.UserPassword("u", "b")}},
		{Anything: 1.5}, {Anything: true}, {Data: []byte("a")}, {Data: []byte("b")}, {At: time.Unix(1, 0)}, {At: time.Unix(2, 0)},
		{Anything: "true"}, {Anything: allow{}}, {Anything: deny{}}, {Anything: bytes.NewBufferString("a")}, {Anything: bytes.NewBufferString("b")},
		{Anything: url.URL{User: url.UserPassword("u", "a")}}, {Anything: url.URL{User: url.UserPassword("u", "b")}},
		{hidden: &url.URL{User: url.UserPassword("u", "a")}}, {hidden: &url.URL{User: url.UserPassword("u", "b")}},
		{password: "a"}, {password: "b"}, {inner: &spec{password: "a"}}, {inner: &spec{Secret: ensure.NewSecret("b")}},
	}
}

func TestOnlyEqualContentHasTheSameSum(t *testing.T) {
	for i, a := range specs() {
		for j, b := range specs() {
			assert.Equal(t, i == j, string(digest.Of(a)) == string(digest.Of(b)), "%d and %d", i, j)
		}
	}
}

func TestWhatIsNotDataIsLeftOut(t *testing.T) {
	assert.Equal(t, digest.Of(spec{Anything: slog.Default()}), digest.Of(spec{Anything: slog.Default().With("a", "b")}))
	assert.Equal(t, digest.Of(spec{Anything: func() {}}), digest.Of(spec{Anything: func() { t.Fail() }}))

	cycle := func() *spec {
		s := new(spec)
		s.inner = s
		return s
	}
	first, second := cycle(), cycle()
	assert.Equal(t, digest.Of(first), digest.Of(second))
}
