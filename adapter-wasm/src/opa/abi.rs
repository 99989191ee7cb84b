//! OPA's wasm ABI, version 1.1.
//!
//! Hosts free memory by rewinding a "heap pointer". Here objects live on an ordinary allocator and
//! are listed on a stack, and a value's "address" is its place on that stack. The heap pointer is
//! the end of the topmost value's bytes, and to rewind to it drops all that is above that value.
//!
//! Version 1.2 would have the host write each input at the heap pointer, over our caches.
#![allow(unsafe_code, reason = "exports need no_mangle")]

use std::cell::RefCell;

use super::document::Document;
use super::rules::{ENTRYPOINTS, evaluate};
use super::{heap, rego, results};

/// No data comes near this, so a larger handle in copied memory is not ours.
const HIGHEST_HANDLE: usize = 1 << 16;

enum Object {
    Freed,
    /// Memory that the host writes or reads.
    Buffer(Vec<u8>),
    Value(Box<Document>),
    /// An evaluation's result, as JSON.
    ResultSet(String),
    Context(Context),
}

#[derive(Clone, Copy, Default)]
struct Context {
    input: usize,
    data: usize,
    entrypoint: usize,
    result: usize,
}

thread_local! {
    static STACK: RefCell<Vec<Object>> = const { RefCell::new(Vec::new()) };
}

/// Places count from 1, since hosts take 0 for "none".
fn push(make: impl FnOnce(usize) -> Object) -> usize {
    STACK.with_borrow_mut(|stack| {
        stack.push(make(stack.len() + 1));
        stack.len()
    })
}

fn push_value(json: Vec<u8>) -> usize {
    push(|place| Object::Value(Document::new(json, place).into()))
}

fn push_buffer(mut bytes: Vec<u8>) -> *mut u8 {
    let pointer = bytes.as_mut_ptr();
    push(|_| Object::Buffer(bytes));
    pointer
}

fn with_object<T>(place: usize, use_it: impl FnOnce(Option<&mut Object>) -> T) -> T {
    STACK.with_borrow_mut(|stack| use_it(stack.get_mut(place.wrapping_sub(1))))
}

fn value(stack: &[Object], place: usize) -> Option<&Document> {
    match stack.get(place.wrapping_sub(1)) {
        Some(Object::Value(value)) => Some(value),
        _ => None,
    }
}

fn with_context<T: Default>(place: usize, use_it: impl FnOnce(&mut Context) -> T) -> T {
    with_object(place, |object| match object {
        Some(Object::Context(context)) => use_it(context),
        _ => T::default(),
    })
}

fn with_buffer<T>(pointer: *const u8, use_it: impl FnOnce(&mut Object) -> Option<T>) -> Option<T> {
    let is_it = |object: &&mut Object| matches!(object, Object::Buffer(bytes) if bytes.as_ptr() == pointer);
    STACK.with_borrow_mut(|stack| stack.iter_mut().rfind(is_it).and_then(use_it))
}

/// The text is only copied. What cannot be parsed later gets a refusal, not an error in the host.
fn parse(pointer: *const u8, length: usize, copy: fn(&[u8]) -> Vec<u8>) -> usize {
    let json = with_buffer(pointer, |buffer| match buffer {
        // Some hosts count a final NUL.
        Object::Buffer(bytes) => {
            bytes.get(..length).map(|text| copy(text.strip_suffix(&[0]).unwrap_or(text)))
        }
        _ => None,
    });
    push_value(json.unwrap_or_default())
}

/// OPA's server panics if this fails, so it never does. A path that cannot be read empties the data.
fn change(data: usize, path: usize, new: Option<&[u8]>) -> i32 {
    let path: Option<Vec<String>> = STACK.with_borrow(|stack| {
        serde_json::from_slice::<Option<_>>(value(stack, path)?.json()).ok().map(Option::unwrap_or_default)
    });
    with_object(data, |object| match (object, path) {
        (Some(Object::Value(data)), Some(path)) => data.set(&path, new),
        (Some(Object::Value(data)), None) => data.set(&[], None),
        _ => {}
    });
    0
}

/// The Go host asks for 0 bytes before it copies a heap in, so that must allocate nothing.
#[unsafe(no_mangle)]
extern "C" fn opa_malloc(size: usize) -> *mut u8 {
    if size == 0 { std::ptr::dangling_mut() } else { push_buffer(vec![0; size]) }
}

#[unsafe(no_mangle)]
extern "C" fn opa_free(pointer: *const u8) {
    with_buffer(pointer, |buffer| Some(std::mem::replace(buffer, Object::Freed)));
}

#[unsafe(no_mangle)]
extern "C" fn opa_json_parse(pointer: *const u8, length: usize) -> usize {
    parse(pointer, length, <[u8]>::to_vec)
}

#[unsafe(no_mangle)]
extern "C" fn opa_value_parse(pointer: *const u8, length: usize) -> usize {
    parse(pointer, length, rego::to_json)
}

#[unsafe(no_mangle)]
extern "C" fn opa_json_dump(place: usize) -> *mut u8 {
    push_buffer(with_object(place, |object| match object {
        Some(Object::Value(value)) => [value.json(), b"\0"].concat(),
        Some(Object::ResultSet(json)) => [json.as_bytes(), b"\0"].concat(),
        _ => b"null\0".into(),
    }))
}

#[unsafe(no_mangle)]
extern "C" fn opa_value_dump(place: usize) -> *const u8 {
    let result_set = with_object(place, |object| match object {
        Some(Object::ResultSet(json)) => Some(rego::result_set(json)),
        _ => None,
    });
    result_set.map_or_else(|| opa_json_dump(place).cast_const(), results::keep)
}

#[unsafe(no_mangle)]
extern "C" fn opa_value_free(place: usize) {
    with_object(place, |object| object.map(|object| *object = Object::Freed));
}

/// The new value passes to the data, so the host does not free it.
#[unsafe(no_mangle)]
extern "C" fn opa_value_add_path(data: usize, path: usize, new: usize) -> i32 {
    match with_object(new, |object| object.map(|object| std::mem::replace(object, Object::Freed))) {
        Some(Object::Value(new)) => change(data, path, Some(new.json())),
        _ => change(data, path, None),
    }
}

#[unsafe(no_mangle)]
extern "C" fn opa_value_remove_path(data: usize, path: usize) -> i32 {
    change(data, path, None)
}

#[unsafe(no_mangle)]
extern "C" fn opa_heap_ptr_get() -> usize {
    let topmost =
        STACK.with_borrow(|stack| (1..=stack.len()).rev().find_map(|place| Some(value(stack, place)?.end())));
    topmost.unwrap_or_else(heap::base)
}

/// In a new instance, a pointer above the base says that the host has copied another instance's data in.
#[unsafe(no_mangle)]
extern "C" fn opa_heap_ptr_set(pointer: usize) {
    let copied = heap::take_copied(pointer).map(Document::from_bytes);
    STACK.with_borrow_mut(|stack| match copied {
        Some(data) => {
            stack.resize_with(data.handle().clamp(1, HIGHEST_HANDLE) - 1, || Object::Freed);
            stack.push(Object::Value(data.into()));
        }
        None => {
            let ends_there =
                |object: &Object| matches!(object, Object::Value(value) if value.end() == pointer);
            stack.truncate(stack.iter().rposition(ends_there).map_or(0, |index| index + 1));
        }
    });
}

// These two keep free blocks across a rewind, which our allocator does anyway.
//
// `opa_heap_stash_clear` is left out on purpose. The Go host calls it only in `SetData`, which then
// overwrites the heap of an instance in use. Without the export, that call fails cleanly instead.
#[unsafe(no_mangle)]
extern "C" fn opa_heap_blocks_stash() {}

#[unsafe(no_mangle)]
extern "C" fn opa_heap_blocks_restore() {}

#[unsafe(no_mangle)]
extern "C" fn builtins() -> usize {
    push_value(b"{}".into())
}

#[unsafe(no_mangle)]
extern "C" fn entrypoints() -> usize {
    push_value(ENTRYPOINTS.into())
}

#[unsafe(no_mangle)]
extern "C" fn opa_eval_ctx_new() -> usize {
    push(|_| Object::Context(Context::default()))
}

#[unsafe(no_mangle)]
extern "C" fn opa_eval_ctx_set_input(context: usize, input: usize) {
    with_context(context, |context| context.input = input);
}

#[unsafe(no_mangle)]
extern "C" fn opa_eval_ctx_set_data(context: usize, data: usize) {
    with_context(context, |context| context.data = data);
}

#[unsafe(no_mangle)]
extern "C" fn opa_eval_ctx_set_entrypoint(context: usize, entrypoint: usize) {
    with_context(context, |context| context.entrypoint = entrypoint);
}

#[unsafe(no_mangle)]
extern "C" fn opa_eval_ctx_get_result(context: usize) -> usize {
    with_context(context, |context| context.result)
}

#[unsafe(no_mangle)]
extern "C" fn eval(place: usize) -> i32 {
    let context = with_context(place, |context| *context);
    let result = STACK.with_borrow(|stack| {
        let input = value(stack, context.input).map_or(&b"null"[..], Document::json);
        match value(stack, context.data) {
            Some(data) => evaluate(context.entrypoint, input, data),
            None => evaluate(context.entrypoint, input, &Document::new(b"null".into(), 0)),
        }
    });
    let result = push(|_| Object::ResultSet(result));
    with_context(place, |context| context.result = result);
    0
}
