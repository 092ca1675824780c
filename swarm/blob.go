package swarm

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// blob is a secret or a config, which differ mainly in whether their data can be read.
type blob struct {
	kind, id, name     string
	labels             map[string]string
	data               []byte // nil for a secret that was read from the daemon
	driver, templating string

	stored dockerapi.Blob // as it was read
}

// blobKind is the part of the Engine API for secrets, or that for configs.
type blobKind struct {
	name    string
	maxSize int
	hidden  bool // its data cannot be read back

	api    dockerapi.BlobKind
	usedBy func(engine.ContainerSpec) (ids []string)
}

func (k blobKind) resourceKind() string { return "swarm " + k.name }

func (k blobKind) decode(b dockerapi.Blob) blob {
	return blob{
		kind: k.name, id: b.ID, name: b.Spec.Name, labels: b.Spec.Labels, data: b.Spec.Data,
		driver: ptr.Value(b.Spec.Driver).Name, templating: ptr.Value(b.Spec.Templating).Name, stored: b,
	}
}

func (b blob) forDaemon() engine.SecretSpec {
	return engine.SecretSpec{
		Annotations: engine.Annotations{Name: b.name, Labels: b.labels}, Data: b.data,
		Driver: ptr.IfSet(engine.Driver{Name: b.driver}), Templating: ptr.IfSet(engine.Driver{Name: b.templating}),
	}
}

// ids returns the ID of each name that exists. With no names it sends no request.
func (k blobKind) ids(ctx context.Context, c *Client, names []string) (map[string]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	blobs, err := k.list(ctx, c, names...)
	ids := map[string]string{}
	for _, b := range blobs {
		ids[b.name] = b.id
	}
	return ids, err
}

const (
	maxBlobName   = 64
	versionSuffix = "-v"
	// maxVersionedName leaves room for the suffix and four digits.
	maxVersionedName = maxBlobName - len(versionSuffix) - 4
)

var blobNameForm = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9_.-]*[a-zA-Z0-9])?$`)

func validateBlobName(problems *errs.Problems, field, name string, maxLength int) {
	if len(name) > maxLength || !blobNameForm.MatchString(name) {
		problems.Add(field, "%q must be up to %d letters, digits, '-', '_' and '.', beginning and ending with a letter or digit", name, maxLength)
	}
}

// number returns N for the name "base-vN", whoever created the blob, and otherwise 0.
func (b blob) number(base string) int {
	digits, ok := strings.CutPrefix(b.name, base+versionSuffix)
	if number, err := strconv.Atoi(digits); ok && err == nil {
		return number
	}
	return 0
}

// versionsOf returns the versions that this library created for a name, oldest first.
func versionsOf(blobs []blob, base string) []blob {
	versions := filter(blobs, func(b blob) bool { return b.number(base) > 0 && b.labels[versionLabel] == base })
	slices.SortFunc(versions, func(a, b blob) int { return a.number(base) - b.number(base) })
	return versions
}
