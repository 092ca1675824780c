package errs

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// minSecret is the length below which a value is too likely to be part of an ordinary word.
const minSecret = 6

var (
	word         = regexp.MustCompile(`[\pL\pN]+`)
	compound     = regexp.MustCompile(`[\pL\pN]+([._-][\pL\pN]+)+`) // such as a host name
	ordinaryWord = regexp.MustCompile(`^\pL\p{Ll}*$`)
	quotation    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B'[^']*'`)
)

// Redact hides the secrets that a server has quoted in err: whole, as part of the request's JSON, or a
// word at a time, as a parser quotes the part that it stumbled on. An ordinary word, such as "postgres"
// in a URL, is hidden only between quotation marks, or it would garble the server's own sentences.
//
// Redact an error before giving it to Invalid or NotFound, which copy its text into their fields.
func Redact(err error, secrets []string) error {
	var hidden []string
	words := map[string]bool{}
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			hidden = append(hidden, secret, inJSON(secret, true), inJSON(secret, false))
		}
		for _, part := range slices.Concat(word.FindAllString(secret, -1), compound.FindAllString(secret, -1)) {
			words[part] = len(part) >= minSecret
		}
	}
	// Longest first, so that a secret that begins with another is hidden whole.
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range hidden {
		pairs = append(pairs, text, withheld)
	}
	text := strings.NewReplacer(pairs...).Replace(err.Error())
	delete(words, strings.Trim(withheld, "()"))
	hideWords := func(text string, quoted bool) string {
		hide := func(part string) string {
			if words[part] && (quoted || !ordinaryWord.MatchString(part)) {
				return withheld
			}
			return part
		}
		return word.ReplaceAllStringFunc(compound.ReplaceAllStringFunc(text, hide), hide)
	}
	text = quotation.ReplaceAllStringFunc(text, func(quote string) string { return hideWords(quote, true) })
	return Reword(err, hideWords(text, false))
}

const withheld = "(sensitive)"

// inJSON returns text as it stands between the quotes of a JSON string.
func inJSON(text string, escapeHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String()[1:], "\"\n")
}
