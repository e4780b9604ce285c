import { hasCode, signIn } from "../lib/api.js";
import { h, redraw, submitted } from "../lib/dom.js";
import { code, sentence } from "../ui/parts.js";

export function signInPage() {
  let problem = "";

  /** @param {Event} event */
  async function onsubmit(event) {
    try {
      await signIn(submitted(event).token.trim());
    } catch (error) {
      problem = hasCode(error, "unauthorized") ? "That token is wrong." : sentence(/** @type {Error} */ (error).message);
      redraw();
    }
  }

  const token = h("input", { id: "token", type: "password", name: "token", required: true, autocomplete: "current-password" });
  return () =>
    h(
      "form.card.stack.sign-in",
      { onsubmit },
      h("h1.row", {}, h("img", { src: "icon.svg", alt: "", width: 32, height: 32 }), "Sign in to Hostler"),
      h("input", { hidden: true, autocomplete: "username", value: "hostler" }), // a password manager files the token under it
      h("label.field", {}, "Token", token),
      problem && h("p.notice.bad", { role: "alert" }, problem),
      h("button.primary", {}, "Sign in"),
      h("small", {}, "This is ", code("token"), " in the ", code("host"), " block of the configuration. Only this tab keeps it."),
    );
}
