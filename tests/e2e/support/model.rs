//! A scripted stand-in for OpenAI's and Anthropic's servers, on loopback.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use super::repo::TITLE;

#[derive(Clone)]
pub struct Request {
    pub authorization: Option<String>,
    pub body: Value,
    pub arrived: Instant,
}

pub struct Model {
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// `script` gets each request's text, and gives a status and a body. The body's `retry-after` becomes a header.
    pub fn scripted(script: impl Fn(&str) -> (u16, Value) + Send + Sync + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let model = Self { server: server.clone(), requests: Arc::default() };
        let (requests, script) = (model.requests.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let (requests, script) = (requests.clone(), script.clone());
                std::thread::spawn(move || {
                    // As a proxy, it is asked for the whole URL.
                    let path = request.url().trim_start_matches("http://model.example.invalid");
                    let key_header = match path {
                        "/v1/chat/completions" => "authorization",
                        "/v1/messages"
                            if request
                                .headers()
                                .iter()
                                .any(|header| header.field.equiv("anthropic-version")) =>
                        {
                            "x-api-key"
                        }
                        "/v1/models" => {
                            return drop(request.respond(tiny_http::Response::empty(404)));
                        }
                        other => panic!("an unknown request to {other}"),
                    };
                    let Ok(body) = serde_json::from_reader::<_, Value>(request.as_reader()) else {
                        return;
                    };
                    let key =
                        request.headers().iter().find(|header| header.field.equiv(key_header));
                    let authorization = key.map(|header| header.value.to_string());
                    requests.lock().unwrap().push(Request {
                        authorization,
                        body: body.clone(),
                        arrived: Instant::now(),
                    });
                    let (status, reply) = script(&body.to_string());
                    let (text, kind) = match body["stream"] == true {
                        true => (as_events(reply.clone()), "text/event-stream"),
                        false => (reply.to_string(), "application/json"),
                    };
                    let mut response =
                        tiny_http::Response::from_string(text).with_status_code(status);
                    response
                        .add_header(tiny_http::Header::from_bytes("content-type", kind).unwrap());
                    if let Some(seconds) = reply["retry-after"].as_str() {
                        response.add_header(
                            tiny_http::Header::from_bytes("retry-after", seconds).unwrap(),
                        );
                    }
                    let _ = request.respond(response);
                });
            }
        });
        model
    }

    /// The `llm` section of a campaign that uses it.
    pub fn llm(&self) -> Value {
        json!({"provider": "openai", "model": "scripted", "endpoint": format!("http://{}/v1", self.server.server_addr())})
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// A whole completion, streamed as one chunk.
fn as_events(mut reply: Value) -> String {
    reply["object"] = "chat.completion.chunk".into();
    reply["choices"][0]["delta"] =
        reply["choices"][0].as_object_mut().unwrap().remove("message").unwrap();
    format!("data: {reply}\n\ndata: [DONE]\n\n")
}

pub fn completion(content: &str, finish_reason: &str) -> (u16, Value) {
    (200, json!({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}))
}

/// A reply that suits both recipes.
pub fn answer(instruction: &str, is_substantial: bool) -> (u16, Value) {
    let content = json!({
        "analysis": "Private thoughts.", "reason": "It is small.", "is_substantial": is_substantial,
        "instruction": instruction, "tags": ["python", "arithmetic", "bug"],
    });
    completion(&content.to_string(), "stop")
}

pub fn good_answer() -> (u16, Value) {
    answer(TITLE, true)
}

/// A model that answers nothing until it is let. It holds a job at a known point while a test acts.
pub struct Gate {
    pub model: Model,
    is_open: Arc<(Mutex<bool>, Condvar)>,
}

impl Gate {
    pub fn closed() -> Self {
        let is_open = Arc::new((Mutex::new(false), Condvar::new()));
        let shared = is_open.clone();
        let model = Model::scripted(move |_| {
            drop(shared.1.wait_while(shared.0.lock().unwrap(), |is_open| !*is_open));
            good_answer()
        });
        Self { model, is_open }
    }

    #[track_caller]
    pub fn wait_for(&self, calls: usize) {
        super::wait_until("the model is called", || self.model.requests().len() >= calls);
    }

    pub fn open(&self) {
        *self.is_open.0.lock().unwrap() = true;
        self.is_open.1.notify_all();
    }
}
