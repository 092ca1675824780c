package textsearch

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stream searches bytes as they arrive. They are UTF-8, or UTF-16 if they start with its byte
// order mark. CRLF is read as LF, unless the pattern spells out a carriage return.
type Stream struct {
	text  window
	plain window      // beside UTF-16, for what another program has appended in UTF-8
	lines *plainLines // feeds plain; nil unless the text is UTF-16

	head    []byte    // the first bytes, while they could still be a byte order mark
	decoder io.Writer // nil until the encoding is known
}

// MarkLen is the length of the longest byte order mark, which is enough to tell the encoding.
const MarkLen = 3

// ContextLen is how many bytes a search needs from before its start, to tell whether it starts a line.
const ContextLen = 2

const (
	bomUTF8    = "\xef\xbb\xbf"
	bomUTF16LE = "\xff\xfe"
	bomUTF16BE = "\xfe\xff"
)

// NewStream returns a stream at the start of a text. The stream owns the pattern from then on. Once stop is
// closed, a search in progress returns soon, and may miss a match.
func NewStream(pattern *Pattern, stop <-chan struct{}) *Stream {
	pattern.stop = stop
	return newStream(pattern, Window)
}

// Sibling returns a new stream for the same pattern, which can be used concurrently with s.
func (s *Stream) Sibling() *Stream {
	pattern := *s.text.pattern
	pattern.dfa = newDFA(pattern.dfa.program)
	return newStream(&pattern, s.text.size)
}

func newStream(pattern *Pattern, size int) *Stream {
	return &Stream{text: window{pattern: pattern, size: size}, plain: window{pattern: pattern, size: size}}
}

// Reset returns to the start of a text, keeping the memory.
func (s *Stream) Reset() {
	s.text.reset()
	s.plain.reset()
	s.head, s.decoder, s.lines = nil, nil, nil
}

// Resume moves to an offset of a text, given its first MarkLen bytes and the ContextLen bytes before the offset.
func (s *Stream) Resume(offset int64, head, before []byte) {
	s.Reset()
	bomLen := s.chooseDecoder(head)
	if offset <= int64(bomLen) {
		return
	}
	previous := before[len(before)-1]
	if previous == 0 && bytes.HasPrefix(head, []byte(bomUTF16LE)) {
		previous = before[0]
	}
	s.text.resumeAfter(previous)
}

// Feed takes more bytes, and reports whether the match is final, so that no more are needed.
func (s *Stream) Feed(more []byte) (done bool) {
	if s.decoder == nil {
		if len(s.head) > 0 {
			more = append(s.head, more...)
		}
		if isPartialBOM(more) {
			s.head = bytes.Clone(more)
			return false
		}
		more = more[s.chooseDecoder(more):]
	}
	_, _ = s.decoder.Write(more) // windows never fail, and bad UTF-16 decodes to U+FFFD
	return s.text.final()
}

// Match returns the leftmost match so far, or nil.
func (s *Stream) Match() *Match {
	if match := s.text.search(); match != nil || s.lines == nil {
		return match
	}
	if s.lines.pass(); len(s.plain.text) == 0 {
		return nil
	}
	return s.plain.search()
}

// isPartialBOM reports whether head is the start of a byte order mark, but not all of it.
func isPartialBOM(head []byte) bool {
	for _, mark := range []string{bomUTF8, bomUTF16LE, bomUTF16BE} {
		if len(head) < len(mark) && mark[:len(head)] == string(head) {
			return true
		}
	}
	return false
}

// chooseDecoder sets the decoder, and returns the length of the byte order mark that head starts with.
func (s *Stream) chooseDecoder(head []byte) int {
	bigEndian := bytes.HasPrefix(head, []byte(bomUTF16BE))
	if !bigEndian && !bytes.HasPrefix(head, []byte(bomUTF16LE)) {
		s.decoder = &s.text
		return len(head) - len(bytes.TrimPrefix(head, []byte(bomUTF8)))
	}
	order := unicode.LittleEndian
	if bigEndian {
		order = unicode.BigEndian
	}
	s.lines = &plainLines{to: &s.plain, bigEndian: bigEndian}
	s.decoder = io.MultiWriter(transform.NewWriter(&s.text, unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder()), s.lines)
	return len(bomUTF16LE)
}
