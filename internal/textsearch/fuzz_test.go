package textsearch

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSearch holds any pattern that compiles to what package regexp finds in the whole text.
func FuzzSearch(f *testing.F) {
	f.Add(`^\S+ INFO .*startup in (\d+)`, "a\r\n12:00 INFO Server startup in 80 ms\r\n", uint8(3))
	f.Add(`(?i)(?P<word>é+|disk full)\b$`, "DISK FULL\né", uint8(0))
	f.Add(`a{,2}(?=b)\Q)`, "\xff\xfea\x00b\x00", uint8(1))
	f.Add(`OK\r\n(?s:.)\z`, "\ufeffOK\r\n\xe6", uint8(200))
	f.Fuzz(func(t *testing.T, expr, text string, chunk uint8) {
		pattern, err := Compile(expr)
		if err != nil {
			return
		}
		s := newStream(pattern, Window)
		for part := range slices.Chunk([]byte(text), int(chunk)+1) {
			s.Feed(part)
			s.Match()
		}
		got := s.Match()
		if s.decoder == nil || s.lines != nil || len(text) > Window {
			return // regexp knows nothing of UTF-16, of half a mark, or of the window
		}
		if text = strings.TrimPrefix(text, bomUTF8); !pattern.wantsCR {
			text = strings.ReplaceAll(text, "\r\n", "\n")
		}
		want := regexp.MustCompile("(?m)" + expr).FindStringSubmatch(text)
		require.Equal(t, want != nil, got != nil)
		if len(want) > 1 {
			require.Equal(t, want[1:], got.Groups)
		}
	})
}
