// Adds this browser's key to each form that changes something. A cookie goes to every port of a
// host, and local storage stays with this one. It is no module, so that it runs before any form exists.

document.addEventListener("formdata", (event) => {
  if (event.target.method === "post") {
    localStorage.browserKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    event.formData.set("browser", localStorage.browserKey);
  }
});
