"""What the official conformance suite's scenarios ask of a server, on the official SDK. With a port, it serves HTTP."""

import json
import sys
from typing import Annotated

import anyio
from mcp import MCPError, types
from mcp.server.mcpserver import Audio, Context, Image, MCPServer
from pydantic import Field

server = MCPServer("conformance", version="1", log_level="ERROR")
PICTURE, SOUND = Image(data=b"\x89PNG\r\n\x1a\n", format="png"), Audio(data=b"RIFF\0\0\0\0WAVE", format="wav")
SAMPLE = {"messages": [{"role": "user", "content": {"type": "text", "text": "Say a word."}}], "maxTokens": 50}
SAMPLING, ROOTS = {"method": "sampling/createMessage", "params": SAMPLE}, {"method": "roots/list", "params": {}}
WORDS = ["one", "two", "three"]
TITLED = [{"const": word, "title": word.title()} for word in WORDS]


def form(**properties):
    return {"type": "object", "properties": properties}


def question(key, kind="string"):
    schema = {**form(**{key: {"type": kind}}), "required": [key]}
    return {"method": "elicitation/create", "params": {"message": f"Which {key}?", "requestedSchema": schema}}


def embedded(uri):
    return types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, mime_type="text/plain", text="Inside."))


def needs(requests, state=None):
    return types.InputRequiredResult.model_validate({"inputRequests": requests, "requestState": state})


def tool(name):
    return server.tool(name=f"test_{name}", description=name, structured_output=False)


def prompt(name):
    return server.prompt(name=f"test_{name}", description=name)


for name, content in {
    "simple_text": "This is a simple text response for testing.",
    "image_content": PICTURE,
    "audio_content": SOUND,
    "embedded_resource": embedded("test://embedded-resource"),
    "multiple_content_types": ["Three kinds:", PICTURE, embedded("test://mixed-content-resource")],
}.items():
    tool(name)((lambda content: lambda: content)(content))


@tool("error_handling")
def fail():
    return types.CallToolResult(content=[types.TextContent(text="It failed, as it should.")], is_error=True)


@tool("logging_tool")
@tool("tool_with_logging")
async def log(context: Context):
    for step in "Tool execution started", "Tool processing data", "Tool execution completed":
        await context.log("info", step)
        await anyio.sleep(0.02)
    return "logged"


@tool("tool_with_progress")
async def progress(context: Context):
    for done in 0, 50, 100:
        await context.report_progress(done, 100)
        await anyio.sleep(0.02)
    return "done"


@tool("sampling")
async def sample(prompt: str, context: Context):
    asked = [types.SamplingMessage(role="user", content=types.TextContent(text=prompt))]
    answer = await context.session.create_message(asked, max_tokens=100, related_request_id=context.request_id)
    return f"LLM response: {answer.content.text}"


async def elicit(context, message, schema):
    answer = await context.session.elicit_form(message, schema, related_request_id=context.request_id)
    return f"Elicitation completed: action={answer.action}, content={json.dumps(answer.content)}"


@tool("elicitation")
async def elicit_user(message: str, context: Context):
    return await elicit(context, message, form(username={"type": "string"}, email={"type": "string"}))


@tool("elicitation_sep1034_defaults")
async def elicit_defaults(context: Context):
    defaults = {"name": ("string", "John Doe"), "age": ("integer", 30), "score": ("number", 95.5)}
    fields = {name: {"type": kind, "default": value} for name, (kind, value) in defaults.items()}
    status = {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"}
    return await elicit(context, "Who?", form(**fields, status=status, verified={"type": "boolean", "default": True}))


@tool("elicitation_sep1330_enums")
async def elicit_choices(context: Context):
    choices = form(
        untitledSingle={"type": "string", "enum": WORDS},
        titledSingle={"type": "string", "oneOf": TITLED},
        legacyEnum={"type": "string", "enum": WORDS, "enumNames": WORDS},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": WORDS}},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    )
    return await elicit(context, "Which?", choices)


def rounds(*steps, keeps_state=False):
    """A handler that asks for each step's input in turn. The SDK protects its state."""

    def handle(context: Context):
        answers, step = context.input_responses or {}, int(context.request_state or 0)
        step += set(steps[step]) <= set(answers)
        if step < len(steps):
            return needs(steps[step], str(step) if keeps_state else None)
        return f"state-ok: {[answer.model_dump(mode='json') for answer in answers.values()]}"

    return handle


for name, handler in {
    "elicitation": rounds({"user_name": question("name")}),
    "sampling": rounds({"capital_question": SAMPLING}),
    "list_roots": rounds({"client_roots": ROOTS}),
    "request_state": rounds({"confirm": question("ok", "boolean")}, keeps_state=True),
    "tampered_state": rounds({"confirm": question("ok", "boolean")}, keeps_state=True),
    "multiple_inputs": rounds(
        {"user_name": question("name"), "greeting": SAMPLING, "client_roots": ROOTS}, keeps_state=True
    ),
    "multi_round": rounds({"step1": question("name")}, {"step2": question("color")}, keeps_state=True),
}.items():
    tool(f"input_required_result_{name}")(handler)
tool("streaming_elicitation")(rounds({"user_name": question("name")}))
prompt("input_required_result_prompt")(rounds({"user_context": question("context")}))


@tool("input_required_result_capabilities")
def ask_what_is_possible(context: Context):
    offered = {"sampling": SAMPLING, "elicitation": question("name")}
    return needs({key: one for key, one in offered.items() if getattr(context.client_capabilities, key) is not None})


@tool("missing_capability")
def need_sampling(context: Context):
    if context.client_capabilities.sampling is None:
        raise MCPError(code=-32021, message="It needs sampling.", data={"requiredCapabilities": {"sampling": {}}})
    return "sampling is there"


@tool("trigger_tool_change")
async def change_tools(context: Context):
    await context.notify_tools_changed()
    return "changed"


@tool("trigger_prompt_change")
async def change_prompts(context: Context):
    await context.notify_prompts_changed()
    return "changed"


@tool("header")
def mirror(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return region


server.resource("test://static-text", name="text", description="Text")(lambda: "Some text.")
server.resource("test://static-binary", name="bytes", description="Bytes", mime_type="image/png")(lambda: PICTURE.data)


@server.resource("test://template/{id}/data", description="By id", mime_type="application/json")
def by_id(id: str):
    return json.dumps({"id": id})


prompt("simple_prompt")(lambda: "A simple prompt.")
prompt("prompt_with_image")(lambda: [{"role": "user", "content": PICTURE.to_image_content()}, "What is it?"])


@prompt("prompt_with_arguments")
def with_arguments(arg1: str, arg2: str):
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@prompt("prompt_with_embedded_resource")
def with_resource(resourceUri: str):
    return [{"role": "user", "content": embedded(resourceUri)}, "Read it."]


@server.completion()
async def complete(*_):
    return types.Completion(values=WORDS)


async def agree(*_):
    return types.EmptyResult()


for method, params in {
    "logging/setLevel": types.SetLevelRequestParams,
    "resources/subscribe": types.SubscribeRequestParams,
    "resources/unsubscribe": types.UnsubscribeRequestParams,
}.items():
    server._lowlevel_server.add_request_handler(method, params, agree)

if sys.argv[1:]:
    server.run(sys.argv[2] if sys.argv[2:] else "streamable-http", port=int(sys.argv[1]))
else:
    server.run()
