package datafile

import (
	"bytes"
	"math"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ensure/ensure/internal/errs"
)

// The limits of a file. They apply after YAML aliases are expanded, too. The depth does not grow with
// Syntax.MiB, since a larger file has more items and not more levels.
const (
	maxDepth     = 32
	valuesPerMiB = 100_000
)

// Syntax holds what differs between the kinds of file. The zero value is for spec files.
type Syntax struct {
	// MiB is the limit of the file's size. Zero means 1.
	MiB int
	// LimitAdvice ends the message about a limit that MiB sets. It is empty if the caller cannot raise MiB.
	LimitAdvice string
	// Variables looks up each ${NAME} for ReadWith, and makes Write escape ${. Nil means that ${ is plain text.
	Variables func(name string) (string, bool)
	// Tags are the YAML tags, such as "!reset", that go in Node.Tag. Other tags of an application are errors.
	Tags []string
	// Lenient reads a comment or an anchor that has no value after it as null, as YAML does. Otherwise it is an
	// error, since it is often a password that lacks its quotes.
	Lenient bool
}

// mib is capped so that the limit in bytes fits an int.
func (s Syntax) mib() int { return min(max(s.MiB, 1), math.MaxInt>>20) }

// jsonStart tells JSON from YAML's flow style. Invalid JSON is never retried as YAML, because YAML would
// silently read its mistakes as other values.
var jsonStart = regexp.MustCompile(`^\s*(/[/*]|(\[\s*)?\{\s*["}/])`)

// Parse reads the one document of a JSON or YAML file. It is never null.
func Parse(data []byte) (*Node, error) { return Syntax{}.Parse(data) }

// Parse is the function Parse, for another kind of file.
func (s Syntax) Parse(data []byte) (*Node, error) {
	if len(data) > s.mib()<<20 {
		return nil, errs.Invalid("", "the file has %d bytes, and the limit is %d MiB%s", len(data), s.mib(), s.LimitAdvice)
	}
	text, err := ToUTF8(data)
	if err != nil {
		return nil, err
	}
	parse := parseYAML
	if jsonStart.Match(text) {
		parse = parseJSON
	}
	root, err := parse(text, budget{Syntax: s})
	if err != nil {
		return nil, err
	}
	if root == nil || root.Kind == Null || root.Kind == Mapping && len(root.Children) == 0 {
		return nil, errs.Invalid("", "the file is empty")
	}
	return root, nil
}

// ToUTF8 removes a byte order mark and converts UTF-16. It refuses text in any other encoding, which would
// be misread.
func ToUTF8(data []byte) ([]byte, error) {
	text := bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		var err error
		text, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
		if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
			return nil, errs.Invalid("", "the file starts as UTF-16 but is damaged; save it as UTF-8")
		}
	}
	number := 1
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, errorAt(number, "this is not UTF-8 text; save the file as UTF-8")
		}
		number++
	}
	return text, nil
}

// budget enforces the limits on a tree while it is being built.
type budget struct {
	Syntax
	values, bytes int
}

func (b *budget) spend(line, depth, size int) error {
	b.values++
	b.bytes += size
	switch {
	case depth > maxDepth:
		return errorAt(line, "values are nested deeper than the limit of %d", maxDepth)
	case b.values > b.mib()*valuesPerMiB:
		return errorAt(line, "the file exceeds the limit of %d values, counting what aliases expand to%s", b.mib()*valuesPerMiB, b.LimitAdvice)
	case b.bytes > b.mib()<<20:
		return errorAt(line, "the file exceeds the limit of %d MiB, counting what aliases expand to%s", b.mib(), b.LimitAdvice)
	default:
		return nil
	}
}

// checkKeys refuses a mapping that has a key twice, since one of the values would be lost.
func checkKeys(mapping *Node) error {
	lines := make(map[string]int, len(mapping.Children))
	for _, entry := range mapping.Children {
		if first, repeated := lines[entry.Key]; repeated {
			return errorAt(entry.Line, "the key %q is repeated from line %d", entry.Key, first)
		}
		lines[entry.Key] = entry.Line
	}
	return nil
}

const severalDocuments = "the file has several documents; give each a file of its own"
