package property

import "reflect"

// Populate sets every exported field of v at every depth, and gives each list and map one item.
// An interface gets a pointer from its function in implementations.
func Populate(v reflect.Value, implementations map[reflect.Type]func() any) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		Populate(v.Elem(), implementations)
	case reflect.Interface:
		v.Set(reflect.ValueOf(implementations[v.Type()]()))
		Populate(v.Elem().Elem(), implementations)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				Populate(value, implementations)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		Populate(v.Index(0), implementations)
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		Populate(item, implementations)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), item)
	case reflect.Func: // no file or diff holds a function
	case reflect.String:
		v.SetString("1")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float64:
		v.SetFloat(0.3)
	case reflect.Uint32:
		v.SetUint(7)
	default:
		v.SetInt(7000)
	}
}
