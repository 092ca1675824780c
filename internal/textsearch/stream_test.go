package textsearch

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ensure/ensure/internal/testbed/property"
)

func stream(t require.TestingT, expr string, size int) *Stream {
	pattern, err := Compile(expr)
	require.NoError(t, err)
	return newStream(pattern, size)
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func expression(t *rapid.T, depth int) string {
	atoms := []string{
		"a", "b", "abc", "cab", "k", "é", "日本語", " ", "x{9}", "abcabcab", `\n`, `\x{FFFD}`, ".", "(?s:.)", `\d`, `\w`, `\s`, `\S`, "[^a]", "[a-c]",
		"^", "$", `\A`, `\z`, `\b`, `\B`, "(?i:k)", "(?i:abc)", "(?i:abckabc)", "(?i:é abc)", "",
	}
	shapes := []string{"%", "%%", "%%", "%%%", "(%)", "(?:%|%)", "(?:%)?", "(?:%)*", "(%)+", "(?:%)+?", "(?:%){1,3}"}
	if depth == 0 {
		return rapid.SampledFrom(atoms).Draw(t, "atom")
	}
	parts := strings.Split(rapid.SampledFrom(shapes).Draw(t, "shape"), "%")
	for i := range len(parts) - 1 {
		parts[i] += expression(t, rapid.IntRange(0, depth-1).Draw(t, "depth"))
	}
	return strings.Join(parts, "")
}

func TestAgreesWithRegexpHoweverTheTextIsSplit(t *testing.T) {
	const size = 24 // small, so that the window slides
	words := []string{"a", "b", "c", "abc", "cab", "ABC", "k", "\u212a", "é", "日本語", "😀", " ", "1", "\n", "\n", "\r\n", "\r", "xxxxxxxxxxxxxxxxxxxx"}
	property.Check(t, func(t *rapid.T) {
		for range 30 {
			expr := expression(t, 3)
			encoding := rapid.IntRange(0, 4).Draw(t, "encoding")
			alphabet := words
			if encoding < 3 {
				alphabet = append([]string{"\xe6", "\x97"}, words...)
			}
			text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(alphabet), 0, 60).Draw(t, "text"), "")
			data := []byte([]string{text, text, "\ufeff" + text, inUTF16(text, binary.LittleEndian), inUTF16(text, binary.BigEndian)}[encoding])

			decoded, oracle := strings.ReplaceAll(text, "\r\n", "\n"), regexp.MustCompile("(?m)"+expr)
			want := oracle.FindStringSubmatch(decoded)
			if want != nil && len(want[0]) > size {
				continue
			}

			s := stream(t, expr, size)
			s.text.pattern.dfa.exhausted = rapid.IntRange(0, 5).Draw(t, "exhausted") == 5
			for len(data) > 0 {
				n := min(len(data), rapid.IntRange(1, 40).Draw(t, "read"))
				s.Feed(data[:n])
				// No writer stops in the middle of a UTF-16 unit.
				if data = data[n:]; (encoding < 3 || len(data)%2 == 0) && rapid.Bool().Draw(t, "look") {
					s.Match()
				}
			}
			got := s.Match()
			require.Equal(t, want != nil, got != nil, "%q in %q", expr, text)
			if len(want) > 1 {
				require.Equal(t, want[1:], got.Groups, "%q in %q", expr, text)
			}
		}
	})
}

func TestMatches(t *testing.T) {
	long := strings.Repeat("x", 5*Window)
	for name, c := range map[string]struct {
		expr, text string
		want       *Match
	}{
		"half a number":            {`port (\d+)`, "port 80", &Match{Groups: []string{"80"}, Unfinished: true}},
		"half a CRLF":              {`port (.+)`, "port 80\r", &Match{Groups: []string{"80\r"}, Unfinished: true}},
		"half a word":              {`ready\b`, "ready", &Match{Unfinished: true}},
		"nothing to wait for":      {`ready`, "ready", &Match{Final: true}},
		"the line goes on":         {`port (\d+)`, "port 80 ", &Match{Groups: []string{"80"}}},
		"named and unused":         {`(?P<n>a)(b)?$`, "a\r\n", &Match{Groups: []string{"a", ""}, NamedGroups: map[string]string{"n": "a"}, Final: true}},
		"CR spelled out":           {`OK\r\n`, "OK\r\n", &Match{Final: true}},
		"empty text":               {`^$`, "", &Match{}},
		"lookalike letters":        {`(?i)disk full`, "di\u017f\u212a FULL\n", &Match{Final: true}},
		"open quote":               {`\Qa)`, "a)", &Match{Final: true}},
		"plain after UTF-16":       {`^(ready)$`, inUTF16("a\r\n", binary.LittleEndian) + "ready\r\n", &Match{Groups: []string{"ready"}, Final: true}},
		"UTF-16 is not plain":      {`^8$`, inUTF16("80\n", binary.LittleEndian), nil},
		"nor is Japanese":          {`\d`, inUTF16("サービスを起動しています\r\nです\n", binary.LittleEndian), nil},
		"nor Russian":              {`\d`, inUTF16("Ошибка запуска\n", binary.BigEndian), nil},
		"nor Chinese":              {`up`, inUTF16("灵上\r\n灵活配置", binary.LittleEndian), nil},
		"plain, then UTF-16 again": {`^ready$`, inUTF16("a\n", binary.BigEndian) + "ready\n\x00b", &Match{Final: true}},
		"much plain after UTF-16":  {`^ready$`, inUTF16("a\n", binary.LittleEndian) + strings.Repeat("old line\n", Window) + "ready\n", &Match{Final: true}},
		"in a huge line":           {`(ready)`, long + "ready" + long, &Match{Groups: []string{"ready"}, Final: true}},
		"longer than the window":   {`(ready)(?s:.*)`, "ready" + long, &Match{Groups: []string{"ready"}, Final: true}},
		"a cut is no end":          {`^x+$`, long + "y", nil},
		"a cut is no start":        {`(?:^|\b|\A)x`, "y" + long, nil},
		"too many states":          {`(\d.{20}!)`, binaryDigits() + "!\n", &Match{Groups: []string{"1" + strings.Repeat("a", 20) + "!"}, Final: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := stream(t, c.expr, Window)
			for chunk := range slices.Chunk([]byte(c.text), 1000) {
				s.Feed(chunk)
			}
			assert.Equal(t, c.want, s.Match())
			assert.Less(t, cap(s.text.text), 5*Window)
			assert.Equal(t, name == "too many states", s.text.pattern.dfa.exhausted)
		})
	}
}

// binaryDigits returns text in which digits stand at many different distances.
func binaryDigits() string {
	var text strings.Builder
	for i := range int64(4096) {
		text.WriteString(strings.ReplaceAll(strconv.FormatInt(i, 2), "0", "a"))
	}
	return text.String() + "1" + strings.Repeat("a", 20)
}

func TestStopEndsASearchWithoutAMatch(t *testing.T) {
	pattern, err := Compile(`x+$`)
	require.NoError(t, err)
	stop := make(chan struct{})
	s := NewStream(pattern, stop)
	text := []byte(strings.Repeat("x", 4096))
	require.NotNil(t, pattern.exec(text, 0, len(text)))

	close(stop)
	assert.Nil(t, pattern.exec(text, 0, len(text)))
	s.Feed(text)
	assert.Nil(t, s.Match())
}

func TestResume(t *testing.T) {
	for before, atLineStart := range map[string]bool{
		"old\n": true, "old": false, "\ufeff": true,
		inUTF16("old\n", binary.LittleEndian): true, inUTF16("old", binary.LittleEndian): false,
		inUTF16("old\n", binary.BigEndian): true, inUTF16("", binary.BigEndian): true,
	} {
		more := "a"
		switch before[:2] {
		case bomUTF16LE:
			more = "a\x00"
		case bomUTF16BE:
			more = "\x00a"
		}
		s := stream(t, "^a", Window)
		s.Resume(int64(len(before)), []byte(before[:min(len(before), MarkLen)]), []byte(before[len(before)-2:]))
		s.Feed([]byte(more))
		assert.Equal(t, atLineStart, s.Match() != nil, "%q", before)
	}
}

func TestLiterals(t *testing.T) {
	for expr, want := range map[string]string{
		`Server startup in (\d+) ms`:            "Server startup in ",
		`^\S+ \S+ INFO .*startup in (\d+)`:      "startup in ",
		`(\w+) startup in`:                      " startup in",
		`FATAL|startup in`:                      "FATAL|startup in",
		`(?i)server startup`:                    "server startup",
		`\d{4} [a-z]{2}$`:                       "",
		`(optional)?\d|FATAL`:                   "",
		`(a1x|b2x|c3x|d4x|e5x|f6x|g7x|h8x|i9x)`: "",
	} {
		var texts []string
		if filter := stream(t, expr, Window).text.pattern.prefilter; filter != nil {
			for _, literal := range filter.literals {
				texts = append(texts, string(literal.text))
			}
		}
		assert.Equal(t, want, strings.Join(texts, "|"), expr)
	}
}

func TestPythonOnlyPatterns(t *testing.T) {
	for expr, hint := range map[string]string{
		`a(?=b)`: "lookahead", `a(?!b)`: "lookahead", `(?<=a)b`: "lookbehind", `(?<!a)b`: "lookbehind",
		`(a)\1`: "backreferences", `(?P<x>a)(?P=x)`: "backreferences", `a\Z`: `write \z`,
		`(?x)a`: "only flags", `(?a)a`: "only flags", `(?#c)a`: "no comments", `[\b]`: `\x08`, `a{1001}`: "at most 1000",
		`a*+`: "possessive", `a{2}+`: "possessive", `(?>a)`: "atomic", `a{,2}`: "write {0,2}", "\xe9": "invalid UTF-8", `(`: "missing closing",
	} {
		_, err := Compile(expr)
		require.ErrorContains(t, err, hint, expr)
	}
	for _, expr := range []string{`a\{,2}`, `[{,2}]`, `[[:alpha:]{,2}]`, `\Qa{,2}`, `a{0,2}`} {
		_, err := Compile(expr)
		require.NoError(t, err, expr)
	}
}
