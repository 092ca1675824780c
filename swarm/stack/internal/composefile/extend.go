package composefile

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/ensure/ensure/internal/datafile"
)

// extendAll lays each service of a file over the service that it extends.
func (r *Reader) extendAll(ctx context.Context, services *Value) {
	byName, begun := map[string]*Value{}, map[*Value]bool{}
	for _, service := range services.Entries() {
		byName[service.Key] = service
	}
	var extend func(service *Value)
	extend = func(service *Value) {
		extends := service.Get("extends")
		if extends == nil {
			return
		}
		if begun[service] {
			extends.Failf("the service extends itself, directly or not")
			return
		}
		begun[service] = true

		name, other := extends, (*Value)(nil)
		if extends.IsMapping() {
			name, other = extends.Get("service"), extends.Get("file")
		}
		base := byName[name.Text()]
		if path := other.Text(); path != "" && other.Resolve(path) != absolute(service.file.name) {
			base = r.extendedFile(ctx, other.Resolve(path)).Get("services", name.Text())
		} else if base != nil {
			extend(base)
		}
		service.children = slices.DeleteFunc(service.children, func(entry *Value) bool { return entry == extends })
		if !base.IsMapping() {
			extends.Failf("there is no service %q to extend", name.Text())
			return
		}
		untagged := *service
		untagged.tag = ""
		service.children = merge(base.clone(), &untagged, []string{"services", service.Key}).children
	}
	for _, service := range services.Entries() {
		extend(service)
	}
}

func absolute(name string) string {
	path, _ := filepath.Abs(name) // Read has reported a lost working directory
	return path
}

func (r *Reader) extendedFile(ctx context.Context, path string) *Value {
	root, ok := r.extended[path]
	if !ok {
		root = r.readFile(ctx, path, filepath.Dir(path))
		r.extended[path] = root
	}
	return root
}

func (v *Value) clone() *Value {
	twin := *v
	twin.children = nil
	if v.Spend(1, 0) {
		for _, child := range v.children {
			twin.children = append(twin.children, child.clone())
		}
	}
	return &twin
}

// include adds the resources of other stacks' files. Their relative paths start from their own directory.
func (r *Reader) include(ctx context.Context, root *Value) {
	for _, item := range root.Get("include").Items() {
		paths, dir := item, (*Value)(nil)
		if item.IsMapping() {
			paths, dir = item.Get("path"), item.Get("project_directory")
			if variables := item.Get("env_file"); variables != nil {
				variables.Failf("an included file cannot have variables of its own; put them into the environment or the .env file")
			}
		}
		names := paths.Texts()
		if len(names) == 0 {
			item.Failf("needs the path of a file")
			continue
		}
		for i, name := range names {
			names[i] = item.Resolve(name)
		}
		base := filepath.Dir(names[0])
		if dir != nil {
			base = dir.Resolve(dir.Text())
		}
		for _, section := range r.readAll(ctx, names, base).Entries() {
			root.adopt(section)
		}
	}
}

// adopt adds a section of an included file, such as its services.
func (v *Value) adopt(section *Value) {
	own := v.child(section.Key)
	switch {
	case section.Key == "name", section.Key == "version", section.Key == "include":
	case own.IsNull():
		section.read = false
		v.put(section.Key, section)
	case own.expect(datafile.Mapping):
		for _, entry := range section.Entries() {
			if other := own.child(entry.Key); other == nil {
				own.children = append(own.children, entry)
			} else if !other.sameAs(entry) {
				entry.Failf("is also defined at %s, and an included file cannot be merged", other.place())
			}
		}
	}
}

func (v *Value) sameAs(other *Value) bool {
	return v.Key == other.Key && v.kind == other.kind && v.text == other.text && slices.EqualFunc(v.children, other.children, (*Value).sameAs)
}
