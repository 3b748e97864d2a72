package vsphere

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/types"
)

// refusal is a fault of vSphere's, in words.
type refusal struct {
	text  string
	cause error
	// faults holds the fault, and those that it gives as its causes.
	faults []types.BaseMethodFault
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.cause }

// explain gives a fault its name, all of its messages, and what to do about it. Other errors are left as they are.
func explain(err error) error {
	if _, done := errors.AsType[*refusal](err); done || err == nil {
		return err
	}
	r := &refusal{cause: err}
	var said, names []string
	say := func(text string) {
		text = strings.TrimRight(strings.TrimPrefix(text, "ServerFaultCode: "), ". \n")
		repeated := slices.Contains(said, text) || slices.Contains(names, text)
		if text != "" && !strings.HasPrefix(text, "*types.") && !repeated {
			said = append(said, text)
		}
	}
	fault.In(err, func(f types.BaseMethodFault, message string, details []types.LocalizableMessage) bool {
		r.faults = append(r.faults, f)
		names = append(names, reflect.Indirect(reflect.ValueOf(f)).Type().Name())
		say(message)
		for _, detail := range details {
			say(detail.Message)
		}
		say(advice(f))
		return false
	})
	if r.faults == nil {
		return err
	}
	text := fmt.Sprintf("vSphere reports %s: %s", strings.Join(names, ", "), strings.Join(said, "; "))
	r.text = strings.TrimSuffix(text, ": ")
	return r
}

func advice(f types.BaseMethodFault) string {
	switch f := f.(type) {
	case *types.NoDiskSpace:
		return fmt.Sprintf("the datastore %s is full, so free some of it or name another under platform.datastores",
			f.Datastore)
	case *types.InsufficientStorageSpace:
		return "the datastore is full, so free some of it or name another under platform.datastores"
	case *types.NoPermission:
		needed := []string{f.PrivilegeId}
		for _, missing := range f.MissingPrivileges {
			needed = append(needed, missing.PrivilegeIds...)
		}
		slices.Sort(needed)
		return "the user needs the privilege " + strings.TrimPrefix(strings.Join(slices.Compact(needed), ", "), ", ")
	}
	return ""
}

// is reports whether an error holds a fault of a type, or of those that implement an interface.
func is[Fault any](err error) bool {
	r, ok := errors.AsType[*refusal](explain(err))
	return ok && slices.ContainsFunc(r.faults, func(f types.BaseMethodFault) bool {
		_, is := f.(Fault)
		return is
	})
}

func gone(err error) bool { return is[*types.ManagedObjectNotFound](err) }

func unlessGone(err error) error {
	if gone(err) {
		return nil
	}
	return err
}

// while says what was being done, if it failed.
func while(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, explain(err))
}
