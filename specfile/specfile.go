// Package specfile reads specs from JSON or YAML, and writes them as YAML, alone or inside structs of your own. It is for tools that
// keep their resources in a file. A key or value that it cannot use is an error, and is never ignored.
package specfile

import (
	"github.com/ensure/ensure/internal/datafile"
	"github.com/ensure/ensure/internal/errs"
)

// Options changes how [ParseWith] reads a file and [MarshalWith] writes one. Nil or the zero value gives the
// behaviour of [Parse] and [Marshal].
type Options struct {
	// Variables returns the value of a variable and whether it is set, as [os.LookupEnv] does. [ParseWith] calls it
	// once for each name in the file. Nil means that the file has no variables, so ${ is plain text.
	Variables func(name string) (string, bool)

	// MaxMiB limits the size of the file, and separately its size with YAML aliases and variables expanded. The
	// file may have 100,000 values for each MiB. Zero means 1.
	MaxMiB int
}

func (o *Options) syntax() (datafile.Syntax, error) {
	if o == nil {
		o = &Options{}
	}
	if o.MaxMiB < 0 {
		return datafile.Syntax{}, errs.About("spec file options", errs.Invalid("maxMiB", "must not be negative"))
	}
	return datafile.Syntax{
		MiB: o.MaxMiB, Variables: o.Variables, LimitAdvice: "; to raise the limit, set MaxMiB in specfile.Options",
	}, nil
}

// Parse decodes a JSON or YAML file, which must hold one document, into a T.
//
// A key is the name of an exported field; case and underscores are ignored. A json or yaml tag of "-" hides
// a field, and other tags are ignored. An embedded struct is a field like any other, under its own key.
// Null leaves a field unset, and an empty list stays empty. An ECS task definition or service, at any
// depth, is read in the same way as by the parsers of package ecs.
//
// The field's type decides how a scalar is read. A string keeps its text, so 1.10 is "1.10". Further:
//
//   - a [time.Duration] needs a unit, as in 30s;
//   - an [io/fs.FileMode] is octal with a leading zero, as in 0440;
//   - a []byte is the text itself, not base64;
//   - an [encoding.TextUnmarshaler], such as [github.com/ensure/ensure.Secret], gets the text;
//   - a number is decimal with no leading zero; an int or uint has 32 bits, and other integers at most 53.
//
// UTF-16, byte order marks, YAML anchors and merge keys are supported.
//
// Every error wraps a [github.com/ensure/ensure.InvalidError]. It is returned for an unknown or
// repeated key, a value of the wrong type or range, and a field that cannot be set from a file, such as a
// function. A problem's Field is the path as the file spells it, and its Message gives the line. A syntax
// error has a line but no Field. The first 100 problems are listed, and the rest are counted. It is also an
// error if the file is empty, or exceeds 1 MiB, 32 levels or 100,000 values with YAML aliases expanded.
// [ParseWith] can read a larger file, and one with variables.
//
// Parse checks only syntax, keys and types. To check a spec's values, call its Validate method; the
// function that takes the spec makes the same checks.
func Parse[T any](data []byte) (T, error) { return ParseWith[T](data, nil) }

// ParseWith is [Parse] with variables or a higher size limit. opts may be nil.
//
// If opts.Variables is set, these are replaced in the file's values:
//
//	${NAME}           the value of NAME, which must be set and may be empty
//	${NAME:-default}  the default if NAME is unset or empty
//	${NAME-default}   the default if NAME is unset
//	$${               a literal ${
//
// Any other ${ is an error, and so is a variable in a key. Other dollar signs, as in a shell's $PORT or $$, are
// left alone. In JSON, and inside YAML's [ ] or { }, a value with a variable needs quotes.
//
// Variables are replaced after the file is parsed. So a value stays one value whatever it holds, and is not
// expanded again. The field's type decides how it is read: "${REPLICAS}" can fill a number.
//
// One error names all the variables that are unset, each with the line of its first use. No error quotes the
// value of a variable.
func ParseWith[T any](data []byte, opts *Options) (T, error) {
	syntax, err := opts.syntax()
	if err != nil {
		var none T
		return none, err
	}
	value, err := datafile.ReadWith[T](data, syntax)
	return value, errs.About("spec file", err)
}

// Marshal returns YAML that [Parse] reads back as the same value. Fields come in the order of their struct, and
// unset fields are left out. An empty list or map is written as [] or {}, so it stays apart from nil.
//
// A [github.com/ensure/ensure.Secret] that is set is an error. Other sensitive values, such as those of an
// environment, are written as they are. It is also an error if Parse could not read the file: if the value has a
// function, bytes that are not UTF-8, or more than Parse's limits. Every error wraps a
// [github.com/ensure/ensure.InvalidError].
func Marshal[T any](value T) ([]byte, error) { return MarshalWith(value, nil) }

// MarshalWith is [Marshal] for a file that [ParseWith] reads with the same options. opts may be nil.
//
// If opts.Variables is set, each ${ in a value or key is written as $${, so that it is not read as a variable.
// The function is not called. The file may be as large as opts.MaxMiB allows.
func MarshalWith[T any](value T, opts *Options) ([]byte, error) {
	syntax, err := opts.syntax()
	if err != nil {
		return nil, err
	}
	data, err := datafile.Write(value, syntax)
	return data, errs.About("spec file", err)
}
