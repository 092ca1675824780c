package waitfor

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var (
	surrogatePair = regexp.MustCompile(`(?i)\\\\|\\ud[89ab]..\\ud[c-f]..`) // or an escaped backslash
	halfSurrogate = regexp.MustCompile(`(?i)\\ud[89a-f]`)
)

// FuzzJSON looks up every value of a document, and compares it with what package json reads there.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`1`, `""`, `null`, `[]`, `{"a": 1, "a": 2}`, `{"\u0061\/~": "\ud83d\ude00\\", "[0]": ["]", {"": "}\""}], "e": -1E+2}`, `[[], {}, "", [null]]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var document bytes.Buffer
		if json.Compact(&document, []byte(text)) != nil || len(text) > 500 {
			return
		}
		// Package json replaces what is not Unicode, and findJSON keeps or refuses it.
		if !utf8.ValidString(text) || halfSurrogate.MatchString(surrogatePair.ReplaceAllString(text, "")) {
			return
		}
		var visit func(pointer string, value json.RawMessage)
		visit = func(pointer string, value json.RawMessage) {
			want := string(value)
			var object map[string]json.RawMessage
			var array []json.RawMessage
			_, _, _ = json.Unmarshal(value, &want), json.Unmarshal(value, &object), json.Unmarshal(value, &array)
			got, err := findJSON(document.Bytes(), pointer)
			require.NoError(t, err, pointer)
			require.Equal(t, want, got, pointer)
			for key, member := range object {
				visit(pointer+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(key), member)
			}
			for i, member := range array {
				visit(pointer+"/"+strconv.Itoa(i), member)
			}
		}
		visit("", document.Bytes())
	})
}
