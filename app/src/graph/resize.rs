//! Hearing when an element's size changes.

use leptos::prelude::on_cleanup;
use send_wrapper::SendWrapper;
use wasm_bindgen::prelude::*;
use web_sys::Element;

#[wasm_bindgen]
extern "C" {
    type ResizeObserver;

    #[wasm_bindgen(constructor)]
    fn new(callback: &JsValue) -> ResizeObserver;

    #[wasm_bindgen(method)]
    fn observe(this: &ResizeObserver, element: &Element);

    #[wasm_bindgen(method)]
    fn disconnect(this: &ResizeObserver);
}

/// Calls `then` at once and after each change, for as long as the calling effect lives.
pub fn on_resize(element: &Element, then: impl Fn() + 'static) {
    let observer = ResizeObserver::new(&Closure::<dyn Fn()>::new(then).into_js_value());
    observer.observe(element);
    let observer = SendWrapper::new(observer);
    on_cleanup(move || observer.disconnect());
}
