package swarm

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
)

type blobSpec struct {
	blob
	edit                     labelEdit
	versioned, acceptUnknown bool
}

func (k blobKind) ensure(ctx context.Context, c *Client, spec blobSpec, opts *ensure.Options) (ensure.Report, blob, error) {
	call := blobCall{kind: k, client: c, spec: spec, prints: fingerprinter{data: spec.data, bySalt: map[string]string{}}}
	report, err := converge.Run(ctx, k.resource(spec.name), &call, opts)
	return report, call.found, err
}

type blobCall struct {
	kind   blobKind
	client *Client
	spec   blobSpec

	prints fingerprinter
	claim  nameClaim
	found  blob // or to be made
}

func (b *blobCall) Validate(context.Context) error {
	var faults fault.List
	b.client.validate(&faults, "the client")
	if b.spec.versioned {
		validateBlobName(&faults, "Name", b.spec.name, maxVersionedName)
	} else {
		validateBlobName(&faults, "Name", b.spec.name, maxBlobName)
	}
	switch size := len(b.spec.data); {
	case b.spec.driver != "" && (size > 0 || b.spec.versioned):
		faults.Addf("with a Driver there is no Data to give, or to version")
	case b.spec.driver == "" && (size == 0 || size > b.kind.maxSize):
		faults.Addf("Data has %d bytes, and must have from 1 to %d", size, b.kind.maxSize)
	}
	b.spec.edit.validate(&faults)
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(b.spec.edit.set)), b.spec.edit.remove) {
		if strings.HasPrefix(key, ownLabelPrefix) {
			faults.Addf("the label %q is reserved", key)
		}
	}
	return faults.Err(ensure.ErrInvalid)
}

func (b *blobCall) Plan(ctx context.Context) (plan converge.Plan, _ error) {
	blobs, err := b.kind.list(ctx, b.client, b.spec.name)
	if err := plan.Note(asPrerequisite(err)); err != nil {
		return plan, err
	}
	if b.spec.versioned {
		b.found = b.findVersion(blobs)
	} else if err := b.findPlain(blobs, &plan); err != nil {
		return plan, err
	}

	if b.found.id == "" {
		plan.Steps = []converge.Step{b.creation()}
	} else if step := b.relabelling(); len(step.Changes) > 0 {
		plan.Steps = []converge.Step{step}
	}
	return plan, nil
}

// difference names what a stored one has that the spec does not, and that cannot change.
func (b *blobCall) difference(live blob) (field string, known bool) {
	same, known := bytes.Equal(live.data, b.spec.data), true
	if b.kind.hidden && b.spec.driver == "" {
		same, known = b.prints.matches(live.labels[fingerprintLabel])
	}
	switch {
	case live.driver != b.spec.driver:
		return "Driver", true
	case b.spec.templating != "" && live.templating != b.spec.templating:
		return "TemplateDriver", true
	case known && !same:
		return "Data", true
	default:
		return "", known
	}
}

func (b *blobCall) findPlain(blobs []blob, plan *converge.Plan) error {
	i := slices.IndexFunc(blobs, func(live blob) bool { return live.name == b.spec.name })
	if i < 0 {
		b.found = blob{name: b.spec.name}
		return nil
	}
	b.found = blobs[i]
	const unknown = "its content cannot be known, as it has no " + fingerprintLabel + " label that this release can read"
	switch field, known := b.difference(b.found); {
	case field != "":
		return fault.New(ensure.ErrImmutable, "%s differs, and Docker cannot change it; set Versioned, or remove the %s first", field, b.kind.name)
	case !known && !b.spec.acceptUnknown:
		return fault.New(ensure.ErrRefused, "%s; set Versioned to make a new one beside it, or AcceptUnknown", unknown)
	case !known:
		plan.Warnings = []string{unknown}
	}
	return nil
}

// findVersion returns the newest version with the content, or else the name for a new one.
func (b *blobCall) findVersion(blobs []blob) blob {
	for _, version := range slices.Backward(versionsOf(blobs, b.spec.name)) {
		if field, known := b.difference(version); field == "" && known {
			return version
		}
	}
	highest := 0
	for _, other := range blobs {
		highest = max(highest, other.number(b.spec.name))
	}
	return blob{name: b.spec.name + versionSuffix + strconv.Itoa(highest+1)}
}

func (b *blobCall) creation() converge.Step {
	made := b.spec.blob
	made.name = b.found.name
	var changes []ensure.Change
	own := map[string]string{}
	if b.spec.versioned {
		own[versionLabel] = b.spec.name
	}
	made.labels, changes = diff.Labels("labels", nil, diff.Overlay(b.spec.edit.set, own), nil)
	changes = append(diff.Texts(nil, withoutEmpty(map[string]string{"name": made.name, "driver": made.driver, "templateDriver": made.templating})), changes...)
	fingerprinted := b.kind.hidden && made.driver == ""
	if fingerprinted {
		changes = append(changes, secretChange("labels["+fingerprintLabel+"]", ensure.Created), secretChange("data", ensure.Created))
	} else if !b.kind.hidden {
		changes = append(changes, ensure.Change{Path: "data", Action: ensure.Created, After: fmt.Sprintf("(%d bytes)", len(made.data))})
	}

	return converge.Step{
		Name: "create " + made.name, Action: ensure.Created, Changes: changes,
		Confirm: func() bool { return b.found.name == made.name && b.found.id != "" },
		Write: func(ctx context.Context) (err error) {
			if fingerprinted {
				if made.labels[fingerprintLabel], err = b.prints.fresh(); err != nil {
					return err
				}
			}
			b.found.id, err = b.client.api.CreateBlob(ctx, b.kind.api, made.forDaemon(),
				strings.TrimSpace(string(made.data)), base64.StdEncoding.EncodeToString(made.data))
			return b.claim.check(made.name, err)
		},
	}
}

func (b *blobCall) relabelling() converge.Step {
	live, edit := b.found, b.spec.edit
	reserved := maps.Clone(live.labels)
	maps.DeleteFunc(reserved, func(key, _ string) bool { return !strings.HasPrefix(key, ownLabelPrefix) })
	edit.set = diff.Overlay(edit.set, reserved)
	labels, changes := edit.apply(live.labels)
	return converge.Step{
		Name: "update " + live.name, Action: ensure.Updated, Changes: changes,
		Confirm: func() bool { return b.found.id == live.id }, // and not a removal by another writer
		Write:   func(ctx context.Context) error { return b.client.api.RelabelBlob(ctx, b.kind.api, live.stored, labels) },
	}
}
