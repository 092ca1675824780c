package ecs

import (
	"regexp"
	"strings"

	"github.com/ensure/ensure/internal/clone"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// WithImage returns a copy of the spec in which a container has another image. The copy shares nothing with s.
// If the image differs, the copy's Revision is unset, since a revision cannot change.
// An unknown container, or an image that is empty or has white space, is [ensure.ErrInvalid].
func (s TaskDefinitionSpec) WithImage(container, image string) (TaskDefinitionSpec, error) {
	var problems errs.Problems
	i, err := findContainer(s.Containers, container)
	if problems.Include("", err); image == "" || strings.ContainsAny(image, " \t\r\n") {
		problems.Add("image", "%q is not an image's name", image)
	}
	if err := problems.Err(); err != nil {
		return TaskDefinitionSpec{}, err
	}
	if s = clone.Deep(s); ptr.Value(s.Containers[i].Image) != image {
		s.Containers[i].Image, s.Revision = &image, 0
	}
	return s, nil
}

// imageVersion matches a tag, a digest, or both, as they follow a repository's name. A tag has no colon in front.
var imageVersion = regexp.MustCompile(`^(\w[\w.-]{0,127})?(?:(?:^|@)(sha\d+:[0-9a-f]{32,}))?$`)

// WithImageTag is [TaskDefinitionSpec.WithImage] with the container's own repository, and another tag. The old tag and the
// old digest are both dropped, and a registry's port is kept. tag may also be a digest, as in "sha256:…", or "TAG@sha256:…".
func (s TaskDefinitionSpec) WithImageTag(container, tag string) (TaskDefinitionSpec, error) {
	var problems errs.Problems
	i, err := findContainer(s.Containers, container)
	version := imageVersion.FindStringSubmatch(tag)
	if problems.Include("", err); tag == "" || version == nil {
		problems.Add("tag", "%q is neither a digest nor a tag, which has up to 128 letters, digits, underscores, dots and hyphens", tag)
	}
	if err == nil && ptr.Value(s.Containers[i].Image) == "" {
		problems.Add("container", "%s has no image whose tag could be replaced; use WithImage", container)
	}
	if err := problems.Err(); err != nil {
		return TaskDefinitionSpec{}, err
	}

	image, _, _ := strings.Cut(*s.Containers[i].Image, "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		image = image[:colon]
	}
	if version[1] != "" {
		image += ":" + version[1]
	}
	if version[2] != "" {
		image += "@" + version[2]
	}
	return s.WithImage(container, image)
}
