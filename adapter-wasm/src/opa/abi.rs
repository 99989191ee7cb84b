//! OPA's wasm ABI, version 1.1.
//!
//! Hosts free memory by rewinding a "heap pointer". Here that is the height of a stack of live
//! objects on the ordinary allocator, and a value's "address" is its place on that stack. A bump
//! allocator, which ABI 1.2 assumes, would also rewind over whatever is cached between calls.
#![allow(unsafe_code, reason = "exports need no_mangle; no pointer from the host is ever followed")]

use std::cell::RefCell;
use std::rc::Rc;

use super::rules::{ENTRYPOINTS, evaluate};
use super::settings::Document;

enum Object {
    Freed,
    /// Memory that the host writes or reads.
    Buffer(Vec<u8>),
    Value(Rc<Document>),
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
fn push(object: Object) -> usize {
    STACK.with_borrow_mut(|stack| {
        stack.push(object);
        stack.len()
    })
}

fn push_value(json: Vec<u8>) -> usize {
    push(Object::Value(Rc::new(Document::new(json))))
}

fn push_buffer(mut bytes: Vec<u8>) -> *mut u8 {
    let pointer = bytes.as_mut_ptr();
    push(Object::Buffer(bytes));
    pointer
}

fn value(place: usize) -> Rc<Document> {
    STACK.with_borrow(|stack| match stack.get(place.wrapping_sub(1)) {
        Some(Object::Value(value)) => value.clone(),
        _ => Rc::new(Document::new(b"null".into())),
    })
}

fn with_context<T: Default>(place: usize, use_it: impl FnOnce(&mut Context) -> T) -> T {
    STACK.with_borrow_mut(|stack| match stack.get_mut(place.wrapping_sub(1)) {
        Some(Object::Context(context)) => use_it(context),
        _ => T::default(),
    })
}

fn with_buffer<T>(pointer: *const u8, use_it: impl FnOnce(&mut Object) -> Option<T>) -> Option<T> {
    let is_it = |object: &&mut Object| matches!(object, Object::Buffer(bytes) if bytes.as_ptr() == pointer);
    STACK.with_borrow_mut(|stack| stack.iter_mut().rfind(is_it).and_then(use_it))
}

#[unsafe(no_mangle)]
extern "C" fn opa_malloc(size: usize) -> *mut u8 {
    push_buffer(vec![0; size.max(1)])
}

#[unsafe(no_mangle)]
extern "C" fn opa_free(pointer: *const u8) {
    with_buffer(pointer, |buffer| Some(std::mem::replace(buffer, Object::Freed)));
}

/// The text is only copied. What cannot be parsed later gets a refusal, not an error in the host.
#[unsafe(no_mangle)]
extern "C" fn opa_json_parse(pointer: *const u8, length: usize) -> usize {
    let json = with_buffer(pointer, |buffer| match buffer {
        // Some hosts count a final NUL.
        Object::Buffer(bytes) => {
            bytes.get(..length).map(|json| json.strip_suffix(&[0]).unwrap_or(json).into())
        }
        _ => None,
    });
    json.map_or(0, push_value)
}

#[unsafe(no_mangle)]
extern "C" fn opa_value_parse(pointer: *const u8, length: usize) -> usize {
    opa_json_parse(pointer, length)
}

#[unsafe(no_mangle)]
extern "C" fn opa_json_dump(place: usize) -> *mut u8 {
    push_buffer([&value(place).json[..], b"\0"].concat())
}

#[unsafe(no_mangle)]
extern "C" fn opa_value_dump(place: usize) -> *mut u8 {
    opa_json_dump(place)
}

#[unsafe(no_mangle)]
extern "C" fn opa_heap_ptr_get() -> usize {
    STACK.with_borrow(Vec::len)
}

#[unsafe(no_mangle)]
extern "C" fn opa_heap_ptr_set(height: usize) {
    STACK.with_borrow_mut(|stack| stack.truncate(height));
}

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
    push(Object::Context(Context::default()))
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
    let result =
        push_value(evaluate(context.entrypoint, &value(context.input).json, &value(context.data)).into());
    with_context(place, |context| context.result = result);
    0
}
