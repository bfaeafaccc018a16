//! Sending a file. Only `XMLHttpRequest` tells every browser how much of a body has left.

use futures::{StreamExt, channel::mpsc};
use headrace_api::{
    Endpoint, Result,
    endpoint::{CSRF_HEADER, decode_reply},
    upload::{Upload, UploadBytes},
};
use wasm_bindgen::prelude::*;
use web_sys::{Blob, EventTarget};

use super::http::{leave_if_signed_out, unreachable_server};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Blob)]
    #[derive(Clone)]
    pub type File;
    #[wasm_bindgen(method, getter)]
    pub fn name(this: &File) -> String;

    /// A file input, or what is being dropped.
    type FileHolder;
    #[wasm_bindgen(method, getter)]
    fn files(this: &FileHolder) -> JsValue;

    #[wasm_bindgen(extends = EventTarget, js_name = XMLHttpRequest)]
    type Request;
    #[wasm_bindgen(constructor, js_class = "XMLHttpRequest")]
    fn new() -> Request;
    #[wasm_bindgen(method)]
    fn open(this: &Request, method: &str, url: &str);
    #[wasm_bindgen(method, js_name = setRequestHeader)]
    fn set_header(this: &Request, name: &str, value: &str);
    #[wasm_bindgen(method)]
    fn send(this: &Request, body: &Blob);
    #[wasm_bindgen(method)]
    fn abort(this: &Request);
    #[wasm_bindgen(method, getter)]
    fn upload(this: &Request) -> EventTarget;
    #[wasm_bindgen(method, getter)]
    fn status(this: &Request) -> u16;
    #[wasm_bindgen(method, getter, js_name = responseText)]
    fn response_text(this: &Request) -> String;

    type ProgressEvent;
    #[wasm_bindgen(method, getter)]
    fn loaded(this: &ProgressEvent) -> f64;
}

/// The files of a file input, or of a drop's `DataTransfer`.
pub fn files_of(holder: &JsValue) -> Vec<File> {
    let list = holder.unchecked_ref::<FileHolder>().files();
    js_sys::Array::from(&list).iter().map(JsCast::unchecked_into).collect()
}

struct AbortOnDrop(Request);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Sends the file, and reports the bytes sent so far. Dropping the future ends the transfer.
pub async fn upload(to: UploadBytes, file: &File, on_progress: impl Fn(u64)) -> Result<Upload> {
    // Each message is a count of bytes, or none for the end.
    let (sender, mut events) = mpsc::unbounded();
    let ends = sender.clone();
    let progressed = Closure::<dyn Fn(ProgressEvent)>::new(move |event: ProgressEvent| {
        _ = sender.unbounded_send(Some(event.loaded() as u64));
    });
    let ended = Closure::<dyn Fn()>::new(move || _ = ends.unbounded_send(None));
    // Declared after the listeners, since aborting calls them.
    let AbortOnDrop(request) = &AbortOnDrop(Request::new());
    _ = request.add_event_listener_with_callback("loadend", ended.as_ref().unchecked_ref());
    let body = request.upload();
    _ = body.add_event_listener_with_callback("progress", progressed.as_ref().unchecked_ref());
    request.open(UploadBytes::METHOD.as_str(), &to.encode().target);
    request.set_header(CSRF_HEADER, "console");
    request.set_header("content-type", "application/octet-stream");
    request.send(file);
    while let Some(Some(sent)) = events.next().await {
        on_progress(sent);
    }
    match request.status() {
        0 => Err(unreachable_server()),
        status => decode_reply(status, request.response_text().as_bytes())
            .inspect_err(leave_if_signed_out),
    }
}
