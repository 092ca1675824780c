package composefile

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/ensure/ensure/internal/datafile"
)

// readText ends lines with \n. Beside other line ends, a lone \r is part of a value, as it is for the docker command.
func readText(name string) (string, error) {
	data, err := readLimited(name, maxFileMiB<<20)
	if err == nil {
		data, err = datafile.ToUTF8(data)
	}
	lineEnd := "\r\n"
	if !strings.Contains(string(data), "\n") {
		lineEnd = "\r"
	}
	return strings.ReplaceAll(string(data), lineEnd, "\n"), err
}

var (
	// dotEnvLine matches a line of a .env file. Its groups are the name, the equals sign, and the value in
	// single quotes, in double quotes or in none. A value in quotes can span lines.
	dotEnvLine = regexp.MustCompile(`^[ \t]*(?:#.*|(?:export[ \t]+)?([\pL\pN_.\[\]-]+)[ \t]*` +
		`(?:([=:])(?:[ \t]*(?:'((?:\\'|[^'])*)'|"((?:\\(?s:.)|[^"\\])*)"|([^'"\s].*?)))??)?(?:[ \t]+#.*)?)?[ \t]*(?:\n|$)`)
	dotEnvEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, "$$")
)

// AddDotEnv adds the variables of a .env file that the environment does not have.
func (r *Reader) AddDotEnv(name string) {
	text, err := readText(name)
	if err != nil {
		r.failFile(name, err)
	}
	given := maps.Clone(r.env)
	for at := (&Value{file: &file{reader: r, name: name}, line: 1, path: "dotEnv"}); text != ""; {
		parts := dotEnvLine.FindStringSubmatch(text)
		if parts == nil {
			at.Failf("is not in the form NAME=value, or a quote is not closed")
			return
		}
		if _, set := given[parts[1]]; !set && parts[1] != "" && parts[2] != "" {
			r.env[parts[1]] = strings.ReplaceAll(parts[3], `\'`, `'`) + at.expand(dotEnvEscapes.Replace(parts[4])+parts[5])
		}
		at.line, text = at.line+strings.Count(parts[0], "\n"), text[len(parts[0]):]
	}
}

// resolveEnvironment makes mappings of variables out of a service's environment and its env_file.
// A variable that is empty or has no value takes the value that the reader's environment has for it.
func (v *Value) resolveEnvironment() {
	files := v.Get("env_file")
	if files.toList(); files.expect(datafile.List) {
		var lines []*Value
		for _, item := range files.Items() {
			lines = append(lines, item.readEnvFile()...)
		}
		files.children = lines
	}
	for _, variables := range []*Value{files, v.Get("environment")} {
		variables.toMapping("=")
		for _, entry := range variables.Entries() {
			if value, set := v.Variable(entry.Key); set && entry.text == "" && entry.Spend(0, len(value)) {
				entry.kind, entry.text = datafile.Scalar, value
			}
		}
	}
}

// readEnvFile returns the lines of an item of env_file. They are literal: quotes stay, and variables are not expanded.
func (v *Value) readEnvFile() (lines []*Value) {
	path, optional := v, false
	if v.IsMapping() {
		required := v.Get("required").Bool()
		path, optional = v.Get("path"), required != nil && !*required
		v.Get("format").Ignore()
	}
	if path.Text() == "" {
		v.Failf("needs the path of a file")
		return nil
	}
	name := path.Resolve(path.Text())
	if _, err := os.Stat(name); optional && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	text, err := readText(name)
	if err != nil {
		v.Failf("%s: %w", path.Text(), err)
	}
	if !v.Spend(strings.Count(text, "\n"), len(text)) {
		return nil
	}

	origin := &file{v.file.reader, path.Text(), v.file.dir}
	for i, line := range strings.Split(text, "\n") {
		item := &Value{kind: datafile.Scalar, text: strings.TrimLeftFunc(line, unicode.IsSpace), file: origin, line: i + 1, path: v.path}
		key, value, hasValue := strings.Cut(item.text, "=")
		switch _, set := v.Variable(key); {
		case item.text == "" || item.text[0] == '#':
		case key == "" || strings.ContainsAny(key, " \t"):
			item.Failf("is not in the form NAME=value, with no space in or after the name")
		case hasValue || set:
			if extra := unintended(value); extra != "" {
				item.Warnf("the value of %s includes %s", key, extra)
			}
			lines = append(lines, item)
		}
	}
	return lines
}

// unintended names the part of an env_file's value that a shell or a .env file would drop, if there is such a part.
func unintended(value string) string {
	switch {
	case len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && strings.HasSuffix(value, value[:1]):
		return "the quotes around it"
	case strings.Contains(value, " #"), strings.Contains(value, "\t#"):
		return "the # and the text after it"
	case strings.TrimSpace(value) != value:
		return "the spaces at its start or end"
	}
	return ""
}
